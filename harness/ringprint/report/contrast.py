"""The place where two runs of bytes first differ, with a little of what is around it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypedDict

from ringprint.base.text import printable

_BLOCK = 1 << 16
_BEFORE, _AFTER = 48, 96  # bytes


class Contrast(TypedDict):
    offset: int
    line: int
    sizes: list[int]
    before: str
    sides: list[tuple[str, str]]  # for each, the bytes that differ and those that follow


def contrast(first: Iterable[bytes], second: Iterable[bytes]) -> Contrast | None:
    """None if they are the same. Each comes in pieces, and may be of any length."""
    offset, line, before = 0, 1, b""
    sizes, rests, has_parted = [0, 0], [b"", b""], False
    for pair in zip_longest(_blocks(first), _blocks(second), fillvalue=b""):
        sizes = [size + len(block) for size, block in zip(sizes, pair, strict=True)]
        same = b"" if has_parted else pair[0][: _shared(*pair)]
        offset, line = offset + len(same), line + same.count(b"\n")
        before = (before + same)[-_BEFORE:]
        if has_parted := has_parted or pair[0] != pair[1]:
            more = (block[len(same) :] for block in pair)
            rests = [(rest + each)[:_AFTER] for rest, each in zip(rests, more, strict=True)]
    if not has_parted:
        return None
    # A character is kept whole: its further bytes are 10xxxxxx, and it has at most three.
    for _ in range(3):
        if before[-1:] >= b"\x80" and any(b"\x80" <= rest[:1] < b"\xc0" for rest in rests):
            before, rests = before[:-1], [before[-1:] + rest for rest in rests]
    texts = [rest.decode(errors="surrogateescape") for rest in rests]
    ending = texts[0][len(texts[0]) - _shared(*(text[::-1] for text in texts)) :]
    marks = ["…" * (size > offset + _AFTER) for size in sizes]
    return Contrast(
        offset=offset,
        line=line,
        sizes=sizes,
        before="…" * (offset > _BEFORE) + printable(before),
        sides=[
            (printable(text.removesuffix(ending)), printable(ending) + mark)
            for text, mark in zip(texts, marks, strict=True)
        ],
    )


def _shared(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items both start with."""
    pairs = () if first == second else zip(first, second, strict=False)
    return next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


def _blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        while len(pending) >= _BLOCK:
            yield bytes(pending[:_BLOCK])
            del pending[:_BLOCK]
    yield bytes(pending)
