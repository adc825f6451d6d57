"""gdb on a replay. See docs/reference/debugging.md.

gdb talks to server.py, which refuses every change and asks a timeline. travel.py is one that
winds a tape in both directions, and program.py, command.py, image.py and embedded.py say what gdb
sees on it. Where QEMU cannot play a tape, forwards.py holds a program's replay with QEMU's own
stub. restarts.py is for an image under QEMU's own recorder, which goes back by booting again.
"""

from ringprint.debug.session import Debugged, debug_replay

__all__ = ["Debugged", "debug_replay"]
