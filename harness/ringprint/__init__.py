"""Record a parallel program on QEMU, replay it, and verify the replay by Merkle fingerprint.

__init__.pyi lists the public names, and docs/python.md describes them. Each is imported on first
use, so that a command pays only for what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
