"""gdb on a replay. See docs/debugging.md.

gdb does not talk to QEMU's stub, which knows only CPUs and only one boot. It talks to a server
here, which shows the program's threads, refuses every change, and boots again to go back.
"""

from ringprint.debug.session import Debugged, debug_replay

__all__ = ["Debugged", "debug_replay"]
