"""Record a parallel program on QEMU, replay it, and verify the replay by Merkle fingerprint.

__init__.pyi lists the public names, and docs/reference/python.md describes them. Each is
imported on first use, so that a command pays only for what it needs. So is the loader: until a
command has started, Ctrl-C gives a traceback.
"""


def __getattr__(name: str) -> object:
    import lazy_loader

    attached = lazy_loader.attach_stub(__name__, __file__)
    globals().update(zip(("__getattr__", "__dir__", "__all__"), attached, strict=True))
    return attached[2] if name == "__all__" else attached[0](name)


def __dir__() -> object:
    return __getattr__("__all__")
