// Finds the moves of a run that could have come in the other order, and plans for that.
#pragma once

#include "search/exhaustive/tree.h"

void begin_rivalry(void);                           // before each run
void note_wake(unsigned id, const struct node *by); // that move lets the thread go on
void meet_rivals(struct node *node);                // after each move
void meet_rivals_in_vain(const struct move *move);  // for one that still waits when the run ends
bool follows_all_moves(unsigned id);                // whether the thread's next move does
