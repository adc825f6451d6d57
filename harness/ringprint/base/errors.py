"""What can go wrong, each with the exit status that it stands for."""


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
