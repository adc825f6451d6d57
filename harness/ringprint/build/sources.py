"""A user's C files: reading them however an editor saved them, and naming them to clang."""

import json
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.text import wide_encoding

_MAX_BYTES = 64 << 20


def read_source(folder: Path, name: str) -> bytes:
    """UTF-16 and UTF-32 become UTF-8. Any other bytes stay as they are, as a compiler has it."""
    data = _read(folder, name)
    encoding = wide_encoding(data)
    try:
        return data.decode(encoding).encode() if encoding else data
    except UnicodeDecodeError:
        raise BadInput(f"{name!r} in {folder} is not text. Save it as UTF-8.") from None


def is_wide(folder: Path, name: str) -> bool:
    return wide_encoding(_read(folder, name)) is not None


def overlay_flags(folder: Path, names: Iterable[str], scratch: Path) -> list[str]:
    """Has clang, which reads only UTF-8, see converted copies under the files' own names."""
    copies = []
    for number, name in enumerate(names):
        (copy := scratch / f"converted-{number}").write_bytes(read_source(folder, name))
        place = str(folder.resolve() / name)
        copies.append({"type": "file", "name": place, "external-contents": str(copy)})
    if not copies:
        return []
    overlay = {"version": 0, "use-external-names": False, "roots": copies}
    text = json.dumps(overlay, ensure_ascii=False)
    (scratch / "overlay").write_bytes(text.encode(errors="surrogateescape"))
    return ["-ivfsoverlay", str(scratch / "overlay")]


def as_argument(name: str) -> str:
    """So that clang takes it for neither an option nor a file of options."""
    return f"./{name}" if name.startswith(("-", "@")) else name


def prerequisites(rule: bytes) -> list[str]:
    """The files that clang lists in a make rule for the target `out`."""
    text = os.fsdecode(rule).removeprefix("out:").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|[^ \n])+", text)
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _read(folder: Path, name: str) -> bytes:
    try:
        status = (folder / name).stat()
        if not stat.S_ISREG(status.st_mode):  # the compiler reads it too, and a pipe may never end
            raise ValueError("it is not a regular file")
        if status.st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {_MAX_BYTES >> 20} MiB")
        return (folder / name).read_bytes()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"Cannot read the source {name!r} in {folder}: {reason}.") from None
