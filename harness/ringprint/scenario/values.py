"""Single values as people type them: sizes, durations, quoted numbers, choices in any case."""

import re
import shlex
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field

Item = TypeVar("Item")

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?")
_SIZE_UNITS = {None: 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
MAX_DURATION_S = 366 * 86400
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)")
_DURATION_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
MAX_PHRASES, MAX_PHRASE_BYTES = 32, 255  # in each of the two lists
MAX_COMBINATIONS = 100_000
_RANGE_KEYS = {"from", "to", "step"}
_LAST_YEAR = 2200  # nanoseconds since 1970 must fit in 63 bits


def format_size(size: int) -> str:
    for letter in "gmk":
        if size and size % _SIZE_UNITS[letter] == 0:
            return f"{size // _SIZE_UNITS[letter]}{letter.upper()}"
    return f"{size} bytes"


def parse_size(value: object) -> int:
    """Bytes. K, M and G are powers of 1024 however they are spelt, as they are for QEMU."""
    match = _SIZE.fullmatch(str(value).strip().lower())
    if not match:
        raise ValueError('write a size with its unit, such as "512M" or "64K"')
    return int(Decimal(match[1]) * _SIZE_UNITS[match[2]])


def size_within(least: int, most: int, step: int) -> AfterValidator:
    def check(size: int) -> int:
        if not least <= size <= most:
            raise ValueError(
                f"that is {format_size(size)}; "
                f'write a size from "{format_size(least)}" to "{format_size(most)}"'
            )
        if size % step:
            raise ValueError(f"write a multiple of {format_size(step)}")
        return size

    return AfterValidator(check)


def parse_seconds(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    match = _DURATION.fullmatch(str(value).strip().lower())
    if not match or match[2] not in _DURATION_UNITS:
        raise ValueError('write a number of seconds, or a duration such as "500ms" or "2m"')
    return float(match[1]) * _DURATION_UNITS[match[2]]


def nanoseconds(moment: datetime) -> int:
    """Since 1970."""
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000


def _integer(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a whole number")
    if isinstance(value, str) and re.fullmatch(r"0x(_?[0-9a-f])+", value.strip().lower()):
        return int(value, 16)
    return value


def _folded(value: object) -> object:
    return normalize("NFKC", value).strip().lower() if isinstance(value, str) else value


def _algorithm(value: object) -> object:
    return re.sub("[-_ ]", "", value.lower()) if isinstance(value, str) else value


def _text(value: object) -> object:
    """Takes 4 for "4". A float or a boolean has no single spelling, so it is refused."""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and "\0" in value:
        raise ValueError("remove the NUL character")
    return value


def _path(value: object) -> object:
    """Takes Windows' separators too."""
    text = _text(value)
    if text == "":
        raise ValueError("write the name of a file or folder")
    return text.replace("\\", "/") if isinstance(text, str) else text


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _words(value: object) -> object:
    try:
        return shlex.split(value) if isinstance(value, str) else _one_or_many(value)
    except ValueError:
        raise ValueError('close each quote, or write a list, as in ["a", "b c"]') from None


def _defines(value: object) -> object:
    if not isinstance(value, dict):
        return _words(value)
    return [f"{name}={int(to) if isinstance(to, bool) else to}" for name, to in value.items()]


def _environment(value: object) -> object:
    """Takes ["NAME=VALUE", …] for the table."""
    if isinstance(value, dict):
        return value
    settings = [value] if isinstance(value, str) else value
    if not isinstance(settings, list | tuple) or not all("=" in str(each) for each in settings):
        raise ValueError('write a table, as in { RUST_BACKTRACE = "1" }, or NAME=VALUE')
    return dict(str(each).split("=", 1) for each in settings)


def _phrase(text: str) -> str:
    if not 0 < len(text.replace("\r", "").encode()) <= MAX_PHRASE_BYTES:
        raise ValueError(f"write from 1 to {MAX_PHRASE_BYTES} bytes of text")
    return text


def _clock(value: object) -> object:
    return "real" if _folded(value) == "real" else _moment(value, '"real" or ')


def _moment(value: object, other_choice: str = "") -> datetime:
    """A time with no offset is UTC, so that a scenario means the same on every host."""
    advice = f"write {other_choice}a date-time such as 2030-01-01T00:00:00Z"
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise ValueError(advice) from None
    if not isinstance(value, date):
        raise ValueError(advice)
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not datetime(1970, 1, 1, tzinfo=UTC) <= moment < datetime(_LAST_YEAR, 1, 1, tzinfo=UTC):
        raise ValueError(f"write a time from 1970 to {_LAST_YEAR - 1}")
    return moment.astimezone(UTC)


def _dotted(table: object) -> object:
    """TOML reads machine.cpus without quotes as a table within a table."""
    if not isinstance(table, dict):
        raise ValueError('write a table, with a line such as "machine.cpus" = [1, 2, 4]')
    flat: dict[str, object] = {}
    for written, value in _leaves(table, ()):
        parts = [part.strip() for part in written.split(".", 2)]
        key = ".".join([part.lower().replace("-", "_") for part in parts[:2]] + parts[2:])
        if key in flat:
            raise ValueError(f"{key} is given twice; remove one")
        flat[key] = value
    return flat


def _leaves(table: dict[str, object], above: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict) and value and not _RANGE_KEYS & set(map(str.lower, value)):
            yield from _leaves(value, (*above, key))
        else:
            yield ".".join((*above, key)), value


def _axis(value: object) -> object:
    if not isinstance(value, dict):
        listed = _one_or_many(value)
    else:
        given = {"step": 1} | {key.lower(): each for key, each in value.items()}
        whole = (re.fullmatch(r"-?[0-9]{1,20}", str(each).strip()) for each in given.values())
        if given.keys() != _RANGE_KEYS or not all(whole):
            raise ValueError(
                "write whole numbers, as in { from = 1, to = 20 }, perhaps with a step"
            )
        first, last, step = (int(given[key]) for key in ("from", "to", "step"))
        if step < 1 or first > last:
            raise ValueError(
                "a range counts upwards; put the lower number first, and step by 1 or more"
            )
        if (last - first) // step >= MAX_COMBINATIONS:
            raise ValueError(f"a sweep has at most {MAX_COMBINATIONS:,} combinations; shorten it")
        listed = tuple(range(first, last + 1, step))
    if not listed:
        raise ValueError("list at least one value")
    return listed


AnyCase = BeforeValidator(_folded)
AnySpelling = BeforeValidator(_algorithm)
Integer = Annotated[int, BeforeValidator(_integer)]
Size = Annotated[int, BeforeValidator(parse_size)]
Seconds = Annotated[float, BeforeValidator(parse_seconds)]
Text = Annotated[str, BeforeValidator(_text)]
PathText = Annotated[str, BeforeValidator(_path)]
Many = Annotated[tuple[Item, ...], BeforeValidator(_one_or_many)]
Words = Annotated[tuple[Text, ...], BeforeValidator(_words)]
Defines = Annotated[tuple[Text, ...], BeforeValidator(_defines)]
Environment = Annotated[dict[str, Text], BeforeValidator(_environment)]
Phrases = Annotated[Many[Annotated[Text, AfterValidator(_phrase)]], Field(max_length=MAX_PHRASES)]
Moment = Annotated[datetime, BeforeValidator(lambda value: _moment(value))]
Clock = Annotated[Literal["real"] | datetime, BeforeValidator(_clock)]
Axes = Annotated[
    dict[str, Annotated[tuple[Any, ...], BeforeValidator(_axis)]], BeforeValidator(_dotted)
]
