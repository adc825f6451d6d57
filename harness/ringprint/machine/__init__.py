"""Boots a guest under QEMU, and drains its rings."""

from ringprint.machine.boot import Boot, Replay
from ringprint.machine.drain import Ending
from ringprint.machine.qemu import Qemu, find_qemu
from ringprint.machine.session import export_boot, run_guest

__all__ = [
    "Boot",
    "Ending",
    "Qemu",
    "Replay",
    "export_boot",
    "find_qemu",
    "run_guest",
]
