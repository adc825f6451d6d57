"""Runs an unmodified image under QEMU's own record and replay, and checks what QEMU does not."""
