"""What can go wrong, each with the exit status that it stands for."""

import errno


class RingprintError(Exception):
    """A failure that the user can act on. The message says what happened, then what to try."""

    kind: str
    exit_code: int


class BadInput(RingprintError):
    """The usage, a scenario, a program or a path is wrong, or past a limit."""

    kind = "bad_input"
    exit_code = 2


class NoAnswer(RingprintError):
    """The question could not be answered, so the answer is neither yes nor no."""

    kind = "no_answer"
    exit_code = 3


class BadEvidence(RingprintError):
    """A recording, signature or proof does not hold."""

    kind = "bad_evidence"
    exit_code = 20


def explained(error: BaseException, advice: str = "") -> RingprintError:
    """Any failure, as one that can be shown. `advice` follows a fault of ringprint's own."""
    match error:
        case RingprintError():
            return error
        case OSError(errno=errno.ENAMETOOLONG):
            return BadInput("A path is too long for the file system. Choose a shorter one.")
        case OSError(errno=errno.ENOSPC, filename=None):
            return NoAnswer(
                "No space left on device. Make room for the output, and in TMPDIR, "
                "where temporary files go."
            )
        case OSError():
            place = f": {error.filename}" if error.filename else ""
            return NoAnswer(f"{error.strerror or error}{place}. Put that right, and run it again.")
        case MemoryError():
            return NoAnswer("This machine ran out of memory. Lower --jobs or --memory.")
    return NoAnswer(
        f"ringprint failed, through a fault of its own: {type(error).__name__}: {error}{advice}"
    )
