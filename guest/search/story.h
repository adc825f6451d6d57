// Sends the harness a note on each step of a run. It chooses those that make the story.
#pragma once

#include "search/rerun.h"

extern bool is_telling;

void tell_set_up(void);                  // runs it, in place of run_set_up
void tell_story(struct symptom symptom); // runs `plan`, which is known to end in this way

// For the searching scheduler, while `is_telling`.
void finish_note(void); // as soon as a thread is back in the kernel
void note_step(struct thread *self, uint32_t hook, uint64_t address); // once it has its turn
