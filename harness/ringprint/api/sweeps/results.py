"""What a sweep came to."""

import json
import math
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence, BadInput, NoAnswer, RingprintError
from ringprint.base.text import shell_line
from ringprint.recording.context import Record
from ringprint.scenario import Scenario
from ringprint.scenario.grid import cell_text

_NUMBER = re.compile(r"[+-]?(?:\d{1,40}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_ERRORS = {error.kind: error for error in (BadInput, NoAnswer, BadEvidence)}


class Row(Record):
    """One combination's result, which is also a line of the journal."""

    name: str  # its title, as in cpus=2,seed=7
    digest: str  # of all that went into it
    parameters: dict[str, Any]
    measured: dict[str, str | None]  # as the output spells them
    fingerprint: str | None  # this and the next are None if there is no recording
    events: int | None
    outcome: str
    passed: bool
    seconds: float
    failure: tuple[str, ...]  # why it did not pass, and how to see that again
    error_kind: str | None
    recording: Path | None
    details: str  # in JSON, as `run --json` gives a scenario

    @property
    def measures(self) -> dict[str, int | float | str | None]:
        """As numbers, where they are such."""
        numbers = {name: number_in(text or "") for name, text in self.measured.items()}
        return {name: self.measured[name] if n is None else n for name, n in numbers.items()}

    @property
    def error(self) -> RingprintError | None:
        return _ERRORS[self.error_kind](self.failure[0]) if self.error_kind else None

    def moved_to(self, place: Path) -> Self:
        """Once its folder has been moved, or is named from elsewhere."""
        if (old := self.recording) is None or old == place:
            return self
        old_command, command = (shell_line(["ringprint", "replay", each]) for each in (old, place))
        failure = tuple(
            line.replace(old_command, command).replace(f"Report: {old}", f"Report: {place}")
            for line in self.failure
        )
        # The paths of its replays and reports begin with the recording's.
        details = self.details.replace(json.dumps(str(old))[:-1], json.dumps(str(place))[:-1])
        return self.model_copy(update={"recording": place, "failure": failure, "details": details})

    def cell(self, column: str) -> str:
        """The text of a swept key, a measure or one of the row's own columns."""
        value = ChainMap[str, Any](self.parameters, self.measured, vars(self))[column]
        return "" if value is None else cell_text(value)

    def to_json(self) -> dict[str, Any]:
        shown = {"parameters": self.parameters, "measures": self.measures}
        return {**json.loads(self.details), "combination": self.name, **shown}


@dataclass(frozen=True)
class Sweep:
    scenario: Scenario
    rows: tuple[Row, ...]  # in the order of the combinations
    resumed: int  # how many of them an earlier call ran
    folder: Path | None  # of the recordings, if any were kept
    table: Path | None
    plot: Path | None

    @property
    def passed(self) -> bool:
        return all(row.passed for row in self.rows)

    @property
    def errors(self) -> list[RingprintError]:
        """Each different one once."""
        errors = (row.error for row in self.rows)
        return list({str(error): error for error in errors if error}.values())

    @property
    def warnings(self) -> Iterator[str]:
        ran = [row for row in self.rows if row.fingerprint]
        for name in self.scenario.measure:
            if missing := [row for row in ran if row.measured[name] is None]:
                yield (
                    f"The pattern of {name} is not in the output of {len(missing):,} of "
                    f"{len(ran):,} combinations, such as {missing[0].name}. Their cells are empty."
                )


def abridged(text: str, length: int) -> str:
    """Keeps its end too, where the values of a key mostly differ."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def grouped(rows: Sequence[Row], keys: Sequence[str]) -> dict[tuple[str, ...], list[Row]]:
    """By their values of these keys, in the order in which those first occur."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(map(row.cell, keys)), []).append(row)
    return groups


def numbers_of(rows: Sequence[Row], column: str) -> list[float]:
    return [n for row in rows if (n := number_in(row.cell(column))) is not None]


def number_in(text: str) -> int | float | None:
    """None too for a whole number that JSON's readers would round."""
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return None
    if not text.lstrip("+-").isdigit():
        return number
    return int(text) if abs(int(text)) <= canonical.MAX_INTEGER else None
