// Looks for a run that passes and is the failing `plan` but for one of the harness's detours.
#pragma once

void try_detours(void); // and tells the story of the nearest that passes
