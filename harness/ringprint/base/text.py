"""Shows a program's or a user's text without its acting on a terminal or a shell."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence, Set

# Controls, marks that reverse the direction of text, surrogates, and what XML has no place for.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_IN_LINES = re.compile(f"[{_UNSAFE}]")
_IN_ONE_LINE = re.compile(f"[\t\n{_UNSAFE}]")


def printable(text: object, *, lines: bool = False) -> str:
    """`text` with its control characters as escapes. With `lines`, newlines and tabs stay."""
    if isinstance(text, bytes):
        text = text.decode(errors="backslashreplace")
    return (_IN_LINES if lines else _IN_ONE_LINE).sub(_escaped, str(text))


def shell_line(words: Iterable[object]) -> str:
    """A command line that can be pasted into a shell, whatever its words hold."""
    return " ".join(_quoted(_as_argument(word)) for word in words)


def distinct(names: Sequence[str], taken: Set[str] = frozenset()) -> list[str]:
    """Adds its position, from 1, to each name that occurs twice or is taken."""
    counts = Counter([*names, *taken])
    numbered = [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]
    return numbered if numbered == list(names) else distinct(numbered, taken)


def _as_argument(word: object) -> str:
    """A Path drops the ./ that keeps it from being read as an option."""
    is_mistakable = isinstance(word, os.PathLike) and str(word).startswith("-")
    return f"./{word}" if is_mistakable else str(word)


def _quoted(word: str) -> str:
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(_in_dollar_quotes(byte) for byte in os.fsencode(word)) + "'"


def _in_dollar_quotes(byte: int) -> str:
    return chr(byte) if 32 <= byte < 127 and chr(byte) not in "'\\" else f"\\{byte:03o}"


def _escaped(match: re.Match[str]) -> str:
    code = ord(match[0])
    is_raw_byte = 0xDC80 <= code <= 0xDCFF  # how Python holds a file name that is not UTF-8
    return f"\\x{code & 0xFF:02x}" if is_raw_byte else ascii(match[0])[1:-1]
