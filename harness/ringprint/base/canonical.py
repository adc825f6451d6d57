"""Canonical JSON (RFC 8785), and a reader that refuses whatever two parsers could disagree on."""

import json
import re
from typing import Any, TypeVar

import rfc8785
from blake3 import blake3
from pydantic import BaseModel, ValidationError

from ringprint.base.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)

MAX_INTEGER = 2**53 - 1
# What a later release might add to a choice. Anything else, such as a path, is a forgery.
NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")


def dumps(value: Any) -> bytes:
    """Raises ValueError for what has no canonical form, such as an integer past 2^53 − 1."""
    return rfc8785.dumps(value)


def loads(data: bytes) -> Any:
    """Parses any spelling of a value that has a canonical form, or raises ValueError."""
    return _parsed(data)[0]


def loads_exactly(data: bytes) -> Any:
    """Parses the canonical spelling and no other, or raises ValueError."""
    value, spelling = _parsed(data)
    if spelling != data:
        raise ValueError("it is not canonical JSON")
    return value


def _parsed(data: bytes) -> tuple[Any, bytes]:
    """The value, and its canonical spelling."""
    try:
        value = json.loads(data.decode(), object_pairs_hook=_object, parse_int=_integer)
        return value, dumps(value)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def validated(model: type[Model], value: Any) -> Model:
    """Raises ValueError unless `value` is just as the model would write it: "4" is not 4.

    A key with a default may be absent, so adding one leaves earlier files valid.
    """
    record = model.model_validate(value)
    if dumps(record.model_dump(mode="json", by_alias=True, exclude_unset=True)) != dumps(value):
        raise ValueError("a value has the wrong type or spelling")
    return record


def seal(record: BaseModel) -> bytes:
    """Canonical JSON with a checksum, which shows damage and authenticates nothing."""
    body = record.model_dump(mode="json", by_alias=True)
    return dumps({**body, "checksum": _checksum(body)})


def unseal(model: type[Model], data: bytes, version: int, what: str = "") -> Model:
    """Raises ValueError if it is damaged, and BadInput if it is whole but a later release's."""
    body = loads_exactly(data)
    if not isinstance(body, dict) or body.pop("checksum", None) != _checksum(body):
        raise ValueError("its checksum is wrong")
    what = what or model.__name__.lower()
    check_version(what, body.get("version"), version)
    return understood(model, body, what)


def check_version(what: str, found: object, version: int) -> None:
    if type(found) is int and found > version:
        raise _from_later_release(what, f"it is in format version {found}, not {version}")
    if found != version:
        raise ValueError("it has no version")


def understood(model: type[Model], value: Any, what: str, *, exactly: bool = True) -> Model:
    """`validated`, for what is known to be whole: a new key or choice is then a later release's."""
    try:
        return validated(model, value) if exactly else model.model_validate(value)
    except ValidationError as error:
        for each in error.errors():
            place = _printable(".".join(str(part)[:40] for part in each["loc"]))
            if each["type"] == "extra_forbidden":
                raise _from_later_release(what, f"it has the key {place}") from None
            is_choice = each["type"] == "literal_error" and " or " in each["ctx"]["expected"]
            if is_choice and isinstance(each["input"], str) and NAME.fullmatch(each["input"]):
                why = f"its {place} is {each['input']!a}"
                raise _from_later_release(what, why) from None
        raise


def _from_later_release(what: str, why: str) -> BadInput:
    return BadInput(f"This {what} is newer than this ringprint: {why}. Use a later release.")


def _checksum(body: dict[str, Any]) -> str:
    return blake3(dumps(body)).hexdigest()


def reason(error: ValueError) -> str:
    """Why parsing or validating failed, in one short line that is safe to print."""
    text = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(str(part)[:40] for part in first["loc"])
        text = f"{place}: {first['msg']}" if place else first["msg"]
    return _printable(text)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text[:200])


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object has a duplicate key")
    return members


def _integer(digits: str) -> int:
    if len(digits) > 17 or abs(int(digits)) > MAX_INTEGER:
        raise ValueError("an integer is past 2^53 − 1")
    return int(digits)
