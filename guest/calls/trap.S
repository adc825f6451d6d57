// The way of a hook or a call into the kernel and back, in one page with on_entry.
#include "kernel/frame.inc"

    .section .text.hot, "ax"
    one_way_entry syscall_entry, on_entry, leave_entry
