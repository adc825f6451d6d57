"""Names a part of a variable as the source does, and shows its value by its type."""

import re
import struct
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod

from ringprint.elf.entries import At, Entry, Tag, number_at

LOCK = 0  # as a size: the lock, condition, semaphore or barrier that starts at an address

RECORDS = (Tag.STRUCTURE, Tag.CLASS, Tag.UNION)
REFERENCES = (Tag.REFERENCE, Tag.RVALUE_REFERENCE)
_ALIASES = (Tag.TYPEDEF, Tag.CONST, Tag.VOLATILE, Tag.RESTRICT, Tag.ATOMIC)
_MAX_DEPTH = 24  # a broken file's types may contain themselves
_MAX_VISITS = 2000
_BOOLEAN, _FLOAT, _SIGNED, _SIGNED_CHARACTER = 2, 4, 5, 6  # DW_ATE
_LOCK_TYPE = re.compile(r"pthread_(mutex|cond|rwlock|barrier|spinlock|once)_t|(sem|mtx|cnd)_t")
_LIBRARIES = ("std", "core", "alloc")


@dataclass(frozen=True)
class Datum:
    """A variable, or a part of one."""

    name: str
    type: Entry | None = None  # if it is known, and has the size of the access
    bits: range | None = None  # of a bit-field, within what was accessed
    element: int | None = None  # which of a block's, if that holds many of one type

    def show(self, value: int, size: int, target: Callable[[int], str] = hex) -> str:
        """`target` names what a pointer points to."""
        with suppress(Exception):
            if kind := bare(self.type):
                bits = self.bits or range(8 * size)
                return _shown(kind, value >> bits.start & (1 << len(bits)) - 1, len(bits), target)
        return untyped(value, size)


def untyped(value: int, size: int) -> str:
    """With no type, small numbers are taken as signed and large ones as bits."""
    signed = _signed(value, 8 * size)
    return str(signed) if abs(signed) < 1 << 22 else f"{value:#x}"


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _shown(kind: Entry, value: int, bits: int, target: Callable[[int], str]) -> str:
    if kind.tag == Tag.POINTER or kind.tag in REFERENCES:
        return target(value) if value else "NULL"
    if kind.tag == Tag.ENUMERATION:
        same = (each for each in kind.children if each.get(At.CONST_VALUE) % (1 << bits) == value)
        return next((each.name for each in same), untyped(value, -(-bits // 8)))
    encoding = kind.get(At.ENCODING)
    if encoding == _BOOLEAN and value < 2:
        return "true" if value else "false"
    if encoding == _FLOAT:
        (number,) = struct.unpack("<f" if bits == 32 else "<d", value.to_bytes(bits // 8, "little"))
        return str(float(f"{number:.7g}") if bits == 32 else number)
    if kind.name == "char" and 32 <= value < 127:
        return repr(chr(value))
    if encoding in (_SIGNED, _SIGNED_CHARACTER):
        return str(_signed(value, bits))
    if kind.tag != Tag.BASE:
        return untyped(value, bits // 8)
    return f"{value:#x}" if value >> 32 else str(value)


def aliases(kind: Entry | None) -> Iterator[Entry]:
    """A type, and what it stands for in turn."""
    for _ in range(_MAX_DEPTH):
        if kind is None:
            return
        yield kind
        kind = kind.get(At.TYPE) if kind.tag in _ALIASES else None


def bare(kind: Entry | None) -> Entry | None:
    """Without its typedefs and qualifiers. None for void."""
    return next((each for each in aliases(kind) if each.tag not in _ALIASES), None)


def is_lock(kind: Entry | None) -> bool:
    return any(
        each.tag == Tag.TYPEDEF and _LOCK_TYPE.fullmatch(each.name) for each in aliases(kind)
    )


def pointee_of(kind: Entry | None) -> Entry | None:
    """Of a pointer, a reference or a smart pointer."""
    plain = bare(kind)
    if plain and plain.tag in RECORDS and plain.name.startswith(("unique_ptr<", "shared_ptr<")):
        plain = next((each for each in plain.children if each.tag == Tag.TEMPLATE_TYPE), None)
        return plain.get(At.TYPE) if plain else None
    is_pointer = plain and (plain.tag == Tag.POINTER or plain.tag in REFERENCES)
    return plain.get(At.TYPE) if plain and is_pointer else None


def size_of(kind: Entry | None, depth: int = 0) -> int:
    """0 if it is not known."""
    if not (kind := bare(kind)) or depth > _MAX_DEPTH:
        return 0
    if kind.tag == Tag.ARRAY:
        return size_of(kind.get(At.TYPE), depth + 1) * prod(dimensions_of(kind))
    return int(kind.get(At.BYTE_SIZE) or 8 * (kind.tag == Tag.POINTER or kind.tag in REFERENCES))


def dimensions_of(array: Entry) -> list[int]:
    """With 0 for one that is open."""
    counts = []
    for each in array.children[:_MAX_DEPTH]:
        count, last = each.get(At.COUNT), each.get(At.UPPER_BOUND)
        counts.append(count if isinstance(count, int) else last + 1 if isinstance(last, int) else 0)
    return counts


def members_of(record: Entry) -> Iterator[tuple[Entry, int]]:
    """Base classes too, each with its offset."""
    for each in record.children:
        if each.tag in (Tag.MEMBER, Tag.INHERITANCE) and not each.own(At.DECLARATION):
            place = each.get(At.MEMBER_LOCATION) or 0
            if isinstance(place, int) or place[:1] == b"\x23":  # DW_OP_plus_uconst
                yield each, place if isinstance(place, int) else number_at(place, 1)[0]


def part_of(
    name: str, kind: Entry | None, offset: int, size: int, words: Container[str] = ()
) -> Datum:
    """The smallest part of a variable that has these bytes.

    Where the members of a union or several bit-fields have them, it is the one among `words`.
    """
    with suppress(Exception):
        if found := _Descent(size, words).into(name, kind, offset):
            return found
    return Datum(f"{name}+{offset}" if offset else name)


class _Descent:
    def __init__(self, size: int, words: Container[str]) -> None:
        self._size, self._words, self._visits = size, words, 0

    def into(self, name: str, kind: Entry | None, offset: int) -> Datum | None:
        """None if the bytes start in no part of it."""
        self._visits += 1
        whole, plain = size_of(kind), bare(kind)
        if not plain or self._visits > _MAX_VISITS:
            return None
        if is_lock(kind):
            return Datum(name, kind if self._size == LOCK else None)
        found = None
        if plain.tag == Tag.ARRAY:
            found = self._into_array(name, plain, offset)
        elif plain.tag in RECORDS:
            found = self._into_record(name, plain, offset)
        elif offset < whole:
            return Datum(name, kind if (offset, whole) == (0, self._size) else None)
        is_all = not offset and self._size == whole
        return Datum(name) if is_all and not (found and found.type) else found

    def _into_array(self, name: str, array: Entry, offset: int) -> Datum | None:
        element, counts = array.get(At.TYPE), dimensions_of(array)
        for at in range(len(counts)):
            index, offset = divmod(offset, size_of(element) * prod(counts[at + 1 :]) or 1 << 64)
            name += f"[{index}]"
        return self.into(name, element, offset)

    def _into_record(self, name: str, record: Entry, offset: int) -> Datum | None:
        found: list[tuple[bool, bool, int, Datum]] = []  # the best is the least
        members = list(members_of(record))
        for member, start in members:
            kind = member.get(At.TYPE)
            size = size_of(kind)
            is_told = member.name and not (size == size_of(record) and _is_inner(member, record))
            inner = f"{name}.{member.name}" if is_told else name
            is_open = size == 0 and member is members[-1][0]
            if width := member.get(At.BIT_SIZE):
                first = _first_bit(member, start, width) - 8 * offset
                is_inside = first >= 0 and first + width <= 8 * self._size
                part = Datum(inner, kind, range(first, first + width)) if is_inside else None
            else:
                is_inside = start <= offset and (offset < start + size or is_open)
                part = self.into(inner, kind, offset - start) if is_inside else None
            if part:
                found.append((member.name not in self._words, part.type is None, len(found), part))
        if not found:
            return None
        is_unnamed, _, _, best = min(found)
        if len(found) > 1 and best.bits and is_unnamed:
            return Datum("/".join([best.name, *(f[3].name.rpartition(".")[2] for f in found[1:])]))
        is_guess = is_unnamed and sum(each[3].type is not None for each in found) > 1
        return replace(best, name=name, type=None) if is_guess else best


def _first_bit(member: Entry, start: int, width: int) -> int:
    first = member.get(At.DATA_BIT_OFFSET)
    if first is None:  # before DWARF 4, they are counted from the top of their word
        first = 8 * (start + member.get(At.BYTE_SIZE)) - member.get(At.BIT_OFFSET) - width
    return int(first)


def _is_inner(member: Entry, record: Entry) -> bool:
    """Whether a library only wraps it, as std::atomic wraps a number."""
    outermost = [record, *record.parents][-1]
    is_of_library = outermost.tag == Tag.NAMESPACE and outermost.name in _LIBRARIES
    return is_of_library or member.name.startswith(("__", "_M_"))
