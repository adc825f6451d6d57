"""The warnings that the build leaves in a program, and so in its recordings."""

SECTION = ".ringprint.warnings"  # texts in UTF-8, each ended by a zero byte
_MOST_BYTES = 1 << 20
_STEPS = 100_000


def warnings_in(program: bytes) -> tuple[str, ...]:
    """Each names assembly that may touch memory with no hook, and starts with its place."""
    if SECTION.encode() not in program:
        return ()
    from ringprint.elf.budget import Budget
    from ringprint.elf.module import Module  # numpy, which the build does without

    data = bytes(Module(program, Budget(_STEPS)).section(SECTION)[1][:_MOST_BYTES])
    return tuple(dict.fromkeys(filter(None, data.decode(errors="replace").split("\0"))))
