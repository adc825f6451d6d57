"""Races in words: each variable, with the two accesses, their lines and their stacks."""

from rich.text import Text

from ringprint.api.races import Races
from ringprint.cli.views.parts import BAD, GOOD, QUIET, Parts, count, place, text, warnings_view
from ringprint.compare.excerpt import source_line
from ringprint.races import Allocation, Race, RacingAccess
from ringprint.recording import Recording

_MOST_PAIRS = 5


def races_view(found: Races, recording: Recording) -> Parts:
    parts = [part for race in found.races for part in _race(race, recording)]
    checked = f"{found.accesses:,} accesses checked in {count(found.threads, 'thread')}"
    if found.races:
        verdict = text(count(len(found.races), "race"), BAD)
        return [*parts, Text.assemble(verdict, f": {checked}"), *warnings_view(found.warnings)]
    return [
        Text.assemble(("no races", GOOD), f" in this run: {checked}"),
        text("Another schedule may have some, and a program with none can still be wrong.", QUIET),
        *warnings_view(found.warnings),
    ]


def _race(race: Race, recording: Recording) -> Parts:
    where = f", at byte {race.offset}" if race.offset and not race.name else ""
    if race.name and race.allocation:
        where = f" in the {race.variable}"
    heading = text(race.name or race.variable, "bold"), text(where)
    parts: Parts = [Text.assemble(("race", BAD), " on ", *heading)]
    for access in race.accesses:
        parts += _step(_action(access), access, recording)
    if race.allocation:
        parts += _step("allocated", race.allocation, recording)
    for pair in race.also[:_MOST_PAIRS]:
        name = pair[0].name or pair[1].name
        part = f", on {name}" if name and name != race.name else ""
        parts.append(text(f"  also{part}: {' with '.join(map(_briefly, pair))}"))
    if more := len(race.also[_MOST_PAIRS:]):
        parts.append(text(f"  and {count(more, 'more pair')} of lines, which --json lists"))
    return [*parts, ""]


def _briefly(access: RacingAccess) -> str:
    where = f"at {place(access.file, access.line)}" if access.file else f"by thread {access.thread}"
    return f"{_action(access)} {where}"


def _action(access: RacingAccess) -> str:
    if access.operation:
        return access.operation.replace("read_", "read ")
    verb = "free" if access.frees else "write" if access.write else "read"
    return f"atomic {verb}" if access.atomic else verb


def _step(action: str, step: RacingAccess | Allocation, recording: Recording) -> Parts:
    source = source_line(recording, step.file, step.line)
    return [
        Text.assemble(f"  {action} by thread {step.thread}", text(f": {source}" if source else "")),
        *(
            text(f"      {frame.function or '?'}  {place(frame.file, frame.line)}".rstrip(), QUIET)
            for frame in step.stack
        ),
    ]
