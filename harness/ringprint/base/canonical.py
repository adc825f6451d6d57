"""Canonical JSON (RFC 8785), and a reader that refuses whatever two parsers could disagree on."""

import json
from typing import Any, TypeVar

import rfc8785
from blake3 import blake3
from pydantic import BaseModel, ValidationError

from ringprint.base.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)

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


def unseal(model: type[Model], data: bytes, version: int) -> Model:
    """Raises ValueError if it is damaged, and BadInput if it is whole but of another version."""
    body = loads_exactly(data)
    if not isinstance(body, dict) or body.pop("checksum", None) != _checksum(body):
        raise ValueError("its checksum is wrong")
    found = body.get("version")
    if type(found) is int and found != version:
        raise BadInput(
            f"This {model.__name__.lower()} is in format version {found}, and this ringprint "
            f"reads version {version}. Use the release that made it, or a later one."
        )
    try:
        return validated(model, body)
    except ValidationError as error:
        if any(each["type"] != "extra_forbidden" for each in error.errors()):
            raise
        raise BadInput(
            f"This {model.__name__.lower()} has a key that this ringprint does not know "
            f"({reason(error)}). Use the release that made it, or a later one."
        ) from None


def _checksum(body: dict[str, Any]) -> str:
    return blake3(dumps(body)).hexdigest()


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
