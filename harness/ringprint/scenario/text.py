"""Reads a TOML file however an editor saved it."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read

MAX_BYTES = 1 << 20
_ADVICE = {
    "[“”‘’]": "Replace the curly quotes with straight ones.",  # noqa: RUF001
    "[\u00a0\u200b\u202f\ufeff]": "Replace the no-break or invisible space with a plain one.",
    r'"[^"]*\\': "Write paths with /, or put text that has a backslash in single quotes.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*\[?\s*[\w./-]+[^\"'=]*$": 'Put text and sizes in quotes, as in memory = "512M".',
    r"^\s*[\w-]+\s*:": "Write key = value.",
    r"^\s*```": "Remove the lines of backticks.",
    r"^\s*(//|;)": "Start a comment with #.",
}


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.{_advice(text, str(error))}") from None
    except (RecursionError, ValueError):
        raise BadInput(
            f"{path} has a value too long or too deeply nested to read. Simplify it."
        ) from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise cannot_read(str(path), error) from None
    if len(data) > MAX_BYTES:
        raise BadInput(
            f"{path} is larger than the limit of 1 MiB. Check that it is the right file."
        )
    try:
        return re.sub(r"\r+\n|\r", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path}, line {line}: this is neither UTF-8 nor UTF-16 text. Save it as UTF-8."
        ) from None


def _advice(text: str, message: str) -> str:
    number = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if re.search("twice|overwrite", message):
        advice = "Give each key and table once, and write [[case]] with double brackets."
    else:
        advice = next((fix for sign, fix in _ADVICE.items() if re.search(sign, line[:200])), "")
    return f" {advice}".rstrip() + f"\n    {line.strip()[:200]}"
