"""A perturbation as users write it."""

import re
from collections.abc import Iterable
from typing import Any, Literal, Self, get_args

from pydantic import Field, StrictBool, StrictInt, ValidationError, model_validator

from ringprint.base.errors import BadInput
from ringprint.recording.context import PerturbationKind, Record
from ringprint.recording.layout import LINUX_CALLS, REGISTERS, Syscall
from ringprint.recording.slices import call_number
from ringprint.scenario.problems import fix_for, suggestion

KEYS: dict[str, tuple[str, ...]] = {
    "swap-events": (),
    "swap-order": (),
    "lock-address": ("delta",),
    "syscall-result": ("syscall", "value"),
    "context-switch": ("what",),
    "memory": ("symbol", "address", "bit", "quiet"),
    "registers": ("register", "bit", "lasting"),
    "io": ("bit",),
}
NOT_CALLS = (Syscall.START, Syscall.OUTCOME, Syscall.TEXT, Syscall.SIGNAL)
NOT_RETURNING = [*NOT_CALLS, Syscall.EXIT, Syscall.ABORT]
_RETURNING = [call for call in Syscall if call not in NOT_RETURNING]
WORD = 1 << 64


class Perturbation(Record):
    kind: PerturbationKind
    index: StrictInt = Field(0, ge=0, lt=1 << 40)  # counts the eligible events
    delta: StrictInt = Field(0x1000, gt=-WORD // 2, lt=WORD)
    syscall: str | None = None
    value: StrictInt = Field(42, ge=-WORD // 2, lt=WORD)
    what: Literal["reason", "thread"] = "reason"
    symbol: str | None = None
    address: StrictInt = Field(0, ge=0, lt=1 << 36)  # with `symbol`, an offset from it
    bit: StrictInt = Field(0, ge=0, le=63)
    quiet: StrictBool = False
    register_name: str = Field("r15", alias="register")  # pydantic's models have a `register`
    lasting: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(kind := given.get("kind"), str):
            _one_of("perturbation", kind, get_args(PerturbationKind))
            for key in given:
                _one_of(f"key of {kind}", key, ("kind", "index", *KEYS[kind]))
        return given

    @model_validator(mode="after")
    def _can_take_effect(self) -> Self:
        if self.syscall is not None and self.syscall_number is None:
            _one_of("syscall that returns", self.syscall, [call.label for call in _RETURNING])
        _one_of("callee-saved register", self.register_name, REGISTERS[2:])
        if self.kind != "registers" and self.bit > 7:
            raise ValueError("bit must be from 0 to 7")
        if self.delta == 0:
            raise ValueError("a delta of 0 would change nothing")
        return self

    @property
    def syscall_number(self) -> int | None:
        """Of the call that `syscall` names: one of the kernel's own, or else one of Linux's."""
        if own := [call for call in Syscall if call.label == self.syscall]:
            return own[0] if own[0] in _RETURNING else None
        number = call_number(self.syscall) if self.syscall else None
        return None if number is None else LINUX_CALLS + number

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads KIND or KIND:KEY=VALUE,… and raises BadInput if it is wrong."""
        kind, _, options = text.partition(":")
        given: dict[str, object] = {"kind": kind}
        for option in filter(None, options.split(",")):
            key, equals, value = (part.strip() for part in option.partition("="))
            if key in given:
                raise BadInput(f"The perturbation {text!r} gives {key!r} twice. Remove one.")
            given[key] = _scalar(value) if equals else True
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            why = "".join(f"for {key}, " for key in problem["loc"]) + fix_for(problem)
            stop = "" if why.endswith("?") else "."
            raise BadInput(f"The perturbation {text!r} is wrong: {why}{stop}") from None


def parse_perturbation(text: str) -> Perturbation:
    """Reads KIND:KEY=VALUE,… in any letter case. Only a symbol's name keeps its own."""
    parts = re.split(r"(?i)(?<=symbol=)([^,]*)", re.sub(r"\s", "", text))
    parts[::2] = [part.lower() for part in parts[::2]]
    kind, colon, options = "".join(parts).partition(":")
    return Perturbation.parse(kind.replace("_", "-") + colon + options)


def _one_of(what: str, word: str, choices: Iterable[str]) -> None:
    known = list(choices)
    if word not in known:
        close = suggestion(str(word), known)
        fix = f"the nearest is {close!r}" if close else f"choose from {', '.join(known)}"
        raise ValueError(f"{word!r} is not a {what}; {fix}")


def _scalar(text: str) -> object:
    try:
        return int(text, 0)
    except ValueError:
        return {"true": True, "false": False}.get(text, text)
