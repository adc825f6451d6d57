"""What a fingerprint takes in, and so what a match does and does not show."""

from dataclasses import dataclass

from ringprint.recording.context import Context

_WORDS = {
    "events": "the events with their registers",
    "io": "the bytes read and written",
    "atomic_loads": "the values of atomic loads",
    "plain_loads": "the values of plain loads",
    "final_memory": "the final data and heap",
    "logged_events": "the events that the kernel logs",
    "unlogged": "what the kernel does not log",
    "slices": "each vCPU's turns",
    "system_calls": "the system calls",
    "checkpoints": "RAM, registers and output at each checkpoint",
    "between_checkpoints": "a difference that comes and goes between checkpoints",
    "devices": "the state of devices",
}


@dataclass(frozen=True)
class Coverage:
    covers: tuple[str, ...]
    omits: tuple[str, ...]

    def __str__(self) -> str:
        covered = f"A match covers {_listed(self.covers, 'and')}."
        return (
            f"{covered} It does not cover {_listed(self.omits, 'or')}." if self.omits else covered
        )


def coverage_of(context: Context) -> Coverage:
    if context.contents.has_checkpoints:
        seen = ("slices", "system_calls") if context.contents.has_slices else ()
        return Coverage((*seen, "checkpoints"), ("between_checkpoints", "devices"))
    if context.image:
        return Coverage(("logged_events",), ("unlogged", "devices"))
    if context.order == "sync":
        return Coverage(("events", "io", "atomic_loads", "final_memory"), ("plain_loads",))
    return Coverage(("events", "io", "atomic_loads", "plain_loads", "final_memory"), ())


def _listed(names: tuple[str, ...], conjunction: str) -> str:
    *others, last = (_WORDS[name] for name in names)
    return f"{', '.join(others)}, {conjunction} {last}" if others else last
