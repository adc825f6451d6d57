// A search that runs every schedule that differs from the others.
#pragma once

void exhaust_schedules(void);
