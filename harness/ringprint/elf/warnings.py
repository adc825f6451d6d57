"""The warnings that the build leaves in a program, and so in its recordings."""

from ringprint.elf.sections import section_data

SECTION = ".ringprint.warnings"  # texts in UTF-8, each ended by a zero byte
_MOST_BYTES = 1 << 20


def warnings_in(program: bytes) -> tuple[str, ...]:
    """Each names assembly that may touch memory with no hook, and starts with its place."""
    try:
        data = (section_data(program, SECTION) or b"")[:_MOST_BYTES]
    except ValueError:  # an image has no program, and a stranger's may be broken
        return ()
    return tuple(dict.fromkeys(filter(None, data.decode(errors="replace").split("\0"))))
