// The way from the program into a search and back, in one page with on_trial_entry.
#include "kernel/frame.inc"

    .section .text.trial, "ax"
    one_way_entry trial_entry, on_trial_entry, leave_trial_entry
