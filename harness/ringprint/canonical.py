"""Canonical JSON (RFC 8785), and a reader that refuses whatever two parsers could disagree on."""

import json
from typing import Any

import rfc8785
from pydantic import ValidationError

MAX_INTEGER = 2**53 - 1


def dumps(value: Any) -> bytes:
    """Raises ValueError for what has no canonical form, such as an integer past 2^53 − 1."""
    return rfc8785.dumps(value)


def loads(data: bytes) -> Any:
    """Parses any spelling of a value that has a canonical form, or raises ValueError."""
    try:
        value = json.loads(data.decode(), object_pairs_hook=_object, parse_int=_integer)
        dumps(value)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def loads_exactly(data: bytes) -> Any:
    """Parses the canonical spelling and no other, or raises ValueError."""
    value = loads(data)
    if dumps(value) != data:
        raise ValueError("it is not canonical JSON")
    return value


def reason(error: ValueError) -> str:
    """Why parsing or validating failed, in one short line that is safe to print."""
    text = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(str(part)[:40] for part in first["loc"])
        text = f"{place}: {first['msg']}" if place else first["msg"]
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
