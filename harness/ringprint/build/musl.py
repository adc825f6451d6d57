"""Finds which of musl's files defines a name, without compiling any.

musl's style is regular enough to read definitions off the text. Seeing too many does no harm,
since the objects have the last word, and the recipe lists the few that are missed.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of

_START = r"^(?!static\b|typedef\b|extern\b|struct \w+;)"
_DEFINITION = re.compile(
    rf"{_START}(?:\w[\w *]*[ *])?\(?\*?(\w+)\)? ?\([^;{{}}]*\)\s*{{"
    rf"|{_START}\w[\w *]*[ *](\w+)(?:\[[^]]*])*\s*[=;,]"
    r"|^weak_alias ?\((?!dummy)\w+, *(\w+)\)",
    re.MULTILINE,
)


def root() -> Path:
    return toolchain.zig_directory() / "lib" / "libc" / "musl"


def definitions(folders: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that each file defines. A folder comes with the files to leave out of it."""

    def make() -> bytes:
        found = {
            f"{folder}/{file.stem}": [
                "".join(each) for each in _DEFINITION.findall(file.read_text())
            ]
            for folder, left_out in folders.items()
            for file in sorted((root() / "src" / folder).glob("*.c"))
            if file.stem not in left_out.split()
        }
        return json.dumps(found).encode()

    listed: dict[str, list[str]] = json.loads(
        cached(key_of("musl", toolchain.key(), json.dumps(folders)), make)
    )
    return listed
