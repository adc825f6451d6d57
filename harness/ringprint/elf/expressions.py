"""Finds what a line of source calls the memory that it accesses through a pointer.

Memory on the heap has no type of its own. But the line has expressions such as `job->next`, whose
types DWARF gives, and usually only one of them fits the offset, the size and the direction.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ringprint.elf.data import (
    LOCK,
    RECORDS,
    REFERENCES,
    Datum,
    bare,
    dimensions_of,
    members_of,
    part_of,
    pointee_of,
    size_of,
)
from ringprint.elf.entries import At, Entry, Tag

Scope = Mapping[str, Entry]  # the types of the variables that a line can see

_LONGEST_LINE = 400
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\])*"|//.*|/\*.*?\*/')
_INDEX = r"\[(?:[^][]|\[[^][]*])*]"
_SUFFIX = re.compile(rf"(->|\.)\s*(\w+)|{_INDEX}")
_START = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")
_STAR = re.compile(r"(?:^|[-+*/=<>!&|,;({?:]|return)\s*\*$")
_ASSIGNS = re.compile(r"\s*=(?!=)")
_CHANGES = re.compile(r"\s*(?:[-+*/%&|^]=|<<=|>>=|\+\+|--)")
_MACRO = re.compile(r"\b[A-Z][A-Z_\d]+\s*\(")


class Access(NamedTuple):
    size: int  # or LOCK
    writes: bool | None = None  # None if it does both, or if that is not known
    offset: int | None = None  # in its block, if that is known
    block_size: int | None = None


class _Reach(NamedTuple):
    """An expression whose memory lies behind a pointer."""

    base: str  # what the pointer leads to, such as `*job` or `cells[i]`
    pointee: Entry | None
    path: str  # from there, such as `.slots[i].next`
    type: Entry | None
    is_target: bool | None = None  # of an assignment. None if it is both read and written
    is_called: bool = False  # the line calls one of its methods


def words_of(line: str) -> set[str]:
    return set(re.findall(r"\w+", _NOT_CODE.sub("", line[:_LONGEST_LINE])))


def by_offset(line: str, scope: Scope, access: Access, *, is_own_line: bool) -> Datum | None:
    """An expression that leads to the access's offset, or else a pointer that fits its block.

    If a function that the line calls makes the access, only a type that fills the block counts.
    """
    if access.offset is None:
        return None
    words, found = words_of(line), []
    for reach in _reaches(line, scope):
        datum = _at_offset(reach, access, words)
        fills = size_of(reach.pointee) == access.block_size
        may_be = not reach.is_called if is_own_line else fills and reach.base[0] == "*"
        if datum and may_be and _leads_to(reach, datum.name):
            is_exact = size_of(reach.type) == access.size
            found.append(((is_exact, _has_direction(reach, access), fills), reach, datum))
    for name, kind in scope.items() if not found else ():
        reach = _Reach(f"*{name}", pointee_of(kind), "", None)
        record = bare(reach.pointee)
        if record and record.tag in RECORDS and size_of(record) == access.block_size:
            datum = _at_offset(reach, access, words)
            found += [((name in words, True, True), reach, datum)] if datum else []
    best = max((rank for rank, _, _ in found), default=None)
    return _agreed([(reach, datum) for rank, reach, datum in found if rank == best])


def by_kind(line: str, scope: Scope, access: Access) -> Datum | None:
    """The only expression of the access's size and direction. A macro could hide another."""
    found = []
    for reach in _reaches(line, scope):
        datum = part_of(reach.path, reach.type, 0, access.size)
        is_whole = datum.name == reach.path and datum.type
        if (
            is_whole
            and not reach.is_called
            and (access.size == LOCK or _has_direction(reach, access))
        ):
            found.append((reach, datum))
    is_hidden = access.size != LOCK and _MACRO.search(line[:_LONGEST_LINE])
    return None if is_hidden else _agreed(found)


def by_pointer(pointer: Datum, access: Access, *, is_used: bool) -> Datum | None:
    """Given a variable that points to the access's block. Unless it `is_used`, only its type is."""
    reach = _Reach(f"*{pointer.name}", pointee_of(pointer.type), "", None)
    datum, size = _at_offset(reach, access, set()), size_of(reach.pointee)
    if not datum or not datum.type:
        return None
    if not is_used or pointer.name.startswith("("):
        return (
            replace(datum, name=f"({_type_name(reach.pointee)}){datum.name}")
            if datum.name
            else None
        )
    if datum.element is not None:
        return replace(datum, name=f"{pointer.name}[{datum.element}]{datum.name}", element=None)
    is_inside = (access.offset or 0) < size or "[" in datum.name
    return replace(datum, name=_joined(reach.base, datum.name)) if is_inside else None


def lock_in(line: str, scope: Scope) -> Datum | None:
    """The only local variable on the line that is a lock or its kin."""
    named = (part_of(name, scope[name], 0, LOCK) for name in words_of(line) if name in scope)
    found = [each for each in named if each.type and each.name in scope]
    return found[0] if len(found) == 1 else None


def _agreed(found: list[tuple[_Reach, Datum]]) -> Datum | None:
    """If several pointers lead to the same member, it is named by their type."""
    names = {_joined(reach.base, datum.name) for reach, datum in found}
    if len(names) == 1:
        return replace(found[0][1], name=names.pop())
    kinds = {(_type_name(reach.pointee), datum.name) for reach, datum in found}
    if len(kinds) == 1 and all(kind := kinds.pop()):
        return replace(found[0][1], name=f"({kind[0]}){kind[1]}")
    return None


def _type_name(kind: Entry | None) -> str:
    plain = bare(kind)
    prefix = "struct " * bool(plain and plain.tag == Tag.STRUCTURE)
    return (
        prefix + plain.name.partition("<")[0] if plain and plain.name else kind.name if kind else ""
    )


def _joined(base: str, path: str) -> str:
    if not base.startswith("*") or not path:
        return base + path
    if base == "*this":
        return path[1:]
    return f"{base[1:]}->{path[1:]}" if path[0] == "." else f"({base}){path}"


def _has_direction(reach: _Reach, access: Access) -> bool:
    return None in (access.writes, reach.is_target) or access.writes == reach.is_target


def _at_offset(reach: _Reach, access: Access, words: set[str]) -> Datum | None:
    """A block may hold many of a type, or one that ends in an open array."""
    size, offset = size_of(reach.pointee), access.offset or 0
    if not size or (access.block_size or size) < size or size < access.size <= 8:
        return None
    may_be_many = reach.base != "*this" and (reach.base[0] == "*" or reach.base[-1] == "]")
    for each in (offset, offset % size) if may_be_many else (offset,):
        datum = part_of("", reach.pointee, each, access.size, words)
        is_part = datum.type if access.size == LOCK else not datum.name.startswith("+")
        if is_part and (each < size or "[" in datum.name):
            is_one_of_many = (
                each < size
                and 2 * size <= (access.block_size or 0)
                and not (access.block_size or 0) % size
            )
            return replace(datum, element=offset // size) if is_one_of_many else datum
    return None


def _leads_to(reach: _Reach, path: str) -> bool:
    own, whole = (re.sub(_INDEX, "[]", each) for each in (reach.path, path))
    return whole == own or whole.startswith((f"{own}.", f"{own}["))


def _member(kind: Entry | None, name: str, depth: int = 0) -> Entry | None:
    """Its type. It may be inside a base class or a member with no name."""
    record = bare(kind)
    for member, _ in members_of(record) if record and record.tag in RECORDS and depth < 4 else ():
        inner = member.get(At.TYPE)
        if (
            found := inner
            if member.name == name
            else not member.name and _member(inner, name, depth + 1)
        ):
            return found
    return None


def _reaches(line: str, scope: Scope) -> Iterator[_Reach]:
    line = _NOT_CODE.sub("", line[:_LONGEST_LINE])
    this = pointee_of(scope.get("this"))
    for start in _START.finditer(line):
        if start[0] in scope:
            reach = _Reach("", None, start[0], scope[start[0]])
        elif kind := _member(this, start[0]):
            reach = _Reach("*this", this, f".{start[0]}", kind)
        else:
            continue
        yield from _follow(reach, line, start.start(), start.end())


def _follow(reach: _Reach, line: str, start: int, at: int) -> Iterator[_Reach]:
    """Each access of the expression that begins with a variable."""
    indexes = 0  # that are still to come for an array
    while True:
        plain, suffix = bare(reach.type), _SUFFIX.match(line, at)
        text, pointee = _joined(reach.base, reach.path), pointee_of(reach.type)
        if plain and plain.tag in REFERENCES:
            yield from [reach._replace(is_target=False)] * bool(reach.base)
            reach = _Reach(text, pointee, "", pointee)
            plain, pointee = bare(pointee), pointee_of(pointee)
        if not suffix or not plain:
            break
        at, is_array = suffix.end(), plain.tag == Tag.ARRAY
        if suffix[1] != "." and not is_array:
            yield from [reach._replace(is_target=False)] * bool(reach.base)
            reach = _Reach(f"*{text}" if suffix[1] else text + suffix[0], pointee, "", pointee)
        if suffix[1]:
            if not (kind := _member(reach.type, suffix[2])):
                at = suffix.start()  # a method, which may do anything to its object
                yield from [reach._replace(is_called=True)] * bool(reach.base)
                return
            reach = reach._replace(path=f"{reach.path}.{suffix[2]}", type=kind)
        elif is_array:
            indexes = (indexes or len(dimensions_of(plain))) - 1
            kind = reach.type if indexes else plain.get(At.TYPE)
            reach = reach._replace(path=reach.path + suffix[0], type=kind)
    if pointee and _STAR.search(line[:start]):
        yield from [reach._replace(is_target=False)] * bool(reach.base)
        reach = _Reach(f"*{text}", pointee, "", pointee)
    is_passed = line[:start].rstrip().endswith(("&", "++", "--")) and not line[
        :start
    ].rstrip().endswith("&&")
    is_target = None if is_passed or _CHANGES.match(line, at) else bool(_ASSIGNS.match(line, at))
    yield from [reach._replace(is_target=is_target)] * bool(reach.base)
