"""Turns pydantic's findings into messages that name the file, the key and the fix."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ringprint.base.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)

_MOST_PROBLEMS = 10
_LONGEST_VALUE = 60
_FIXES = {
    "int_type": "write a whole number",
    "int_parsing": "write a whole number",
    "int_from_float": "write a whole number",
    "finite_number": "write a whole number",
    "bool_type": "write true or false",
    "bool_parsing": "write true or false",
    "string_type": "write text, in quotes",
    "string_unicode": "write it in UTF-8",
    "string_pattern_mismatch": "write 64 hexadecimal digits",
    "model_type": "write a table of keys",
    "dict_type": "write a table of keys",
    "string_too_short": "write some text, or remove the key",
    "too_short": "list at least {min_length}",
    "too_long": "list at most {max_length}",
    "greater_than": "write more than {gt}",
    "greater_than_equal": "write {ge} or more",
    "less_than_equal": "write {le} or less",
    "less_than": "write less than {lt}",
    "value_error": "{error}",
}


def validated(model: type[Model], data: object, source: str) -> Model:
    """`data` as a `model`. Raises BadInput, with a line for each problem in `source`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = error.errors()
    # An item that fails leaves its list too short, which is no second problem.
    inner = {problem["loc"][:-1] for problem in problems}
    problems = [p for p in problems if p["type"] != "too_short" or p["loc"] not in inner]
    problems.sort(key=lambda problem: problem["type"] == "missing")
    lines = (f"{source}: {_describe(model, problem)}" for problem in problems[:_MOST_PROBLEMS])
    raise BadInput("\n".join(line if line[-1] in ".?" else f"{line}." for line in lines))


def suggestion(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1)), None)


def fix_for(problem: ErrorDetails) -> str:
    """What to write in place of a wrong value."""
    kind, details = problem["type"], problem.get("ctx", {})
    if kind != "literal_error":
        return _FIXES[kind].format(**details) if kind in _FIXES else problem["msg"]
    choices = re.findall(r"'(.*?)'", details["expected"])
    near = suggestion(str(problem["input"]), choices)
    return "write one of " + ", ".join(choices) + (f'. Did you mean "{near}"?' if near else "")


def _describe(model: type[BaseModel], problem: ErrorDetails) -> str:
    key, kind, value = _dotted(problem["loc"]), problem["type"], problem["input"]
    if kind == "extra_forbidden":
        return f"{key} is not a known key. {_nearest_key(model, problem['loc'])}"
    if kind == "missing":
        return f"{key} is missing. Add it"
    fix = fix_for(problem)
    if isinstance(value, dict):
        return f"{key}: {fix}" if key else fix
    return f"{key} = {_shown(value)}: {fix}"


def _dotted(place: Sequence[int | str]) -> str:
    """As in case[2].verdict, counting from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")


def _shown(value: object) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _nearest_key(model: type[BaseModel], place: Sequence[int | str]) -> str:
    *table, word = (part for part in place if isinstance(part, str))
    keys = list(_keys(model))
    here = [key[-1] for key in keys if list(key[:-1]) == table]
    elsewhere = {key[-1]: key for key in reversed(keys)}
    if word not in elsewhere and (near := suggestion(word, here)):
        return f"Did you mean {near}?"
    if near := suggestion(word, elsewhere):
        home = elsewhere[near][:-1]
        where = f"under [{'.'.join(home)}]" if home else "above the first table"
        return f"Did you mean {near}, {where}?"
    return f"The keys here are {', '.join(here)}"


def _keys(annotation: object) -> Iterator[tuple[str, ...]]:
    """The path of every key in the models that `annotation` mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (field.alias or name,)
            yield from ((name, *rest) for rest in _keys(field.annotation))
    for argument in get_args(annotation):
        yield from _keys(argument)
