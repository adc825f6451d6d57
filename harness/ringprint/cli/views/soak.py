"""A soak: the runs that it kept, its counts and rates, and where the work was done."""

from rich.table import Table
from rich.text import Text

from ringprint.cli.views.parts import (
    BAD,
    GOOD,
    QUIET,
    Parts,
    count,
    facts,
    grid,
    pasteable,
    place,
    text,
)
from ringprint.cli.views.runs import notes_view
from ringprint.soak import KeptRun, Place, Soak

_SHOWN_OF_A_KIND = 3  # kept runs, of one scenario and verdict
_SHOWN_HOSTS = 20


def soak_view(result: Soak) -> Parts:
    view: Parts = []
    kinds: dict[tuple[str, str], list[KeptRun]] = {}
    for kept in result.kept:
        kinds.setdefault((kept.run.scenario, kept.run.verdict), []).append(kept)
    for alike in kinds.values():
        for kept in alike[:_SHOWN_OF_A_KIND]:
            view += [*_kept_view(kept), ""]
    view += [_scenario_table(result), "", *_hosts_view(result), *_totals(result)]
    if result.kept:
        view.append(text(f"{result.folder} keeps {count(len(result.kept), 'run')}."))
    return [*view, *notes_view(result.notes)]


def _kept_view(kept: KeptRun) -> Parts:
    run, first = kept.run, kept.run.first_divergence
    how = "parallel replay" if run.parallel else "replay"
    where = f"in {', '.join(run.differs)}" if run.differs else "by stalling"
    verdict = "no answer" if run.error else f"the {how} diverged {where}"
    rows = [("recorded", _place(run.recorded_on))]
    if run.replayed_on:
        rows.append(("replayed", _place(run.replayed_on)))
    if first:
        at = filter(None, [f"event {first.cpu}:{first.id}", place(first.file, first.line)])
        rows.append(("first", text(f"{first.field} at {', '.join(at)}")))
    view: Parts = [
        Text.assemble(f"Run {run.number:,}, ", text(run.scenario, "bold"), ": ", (verdict, BAD)),
        *facts(rows),
        *(text(f"  {line}") for line in (run.error or "").splitlines()),
    ]
    if kept.recording and kept.replay:
        view.append(pasteable("diff", kept.recording, kept.replay))
    if kept.recording:
        view.append(pasteable("replay", kept.recording, *["--parallel"] * run.parallel))
    return view


def _place(where: Place) -> Text:
    qemu = f", QEMU {where.qemu}" if where.qemu else ""
    return text(f"on {where.host}{qemu}, by {where.worker}")


def _scenario_table(result: Soak) -> Table:
    table = _numbers(1, "scenario", "runs", "matched", "diverged", "no answer", "events")
    for tally in result.scenarios:
        table.add_row(
            text(tally.name),
            f"{tally.runs:,}",
            f"{tally.matched:,}",
            _share(tally.diverged, tally.runs),
            _share(tally.unanswered, tally.runs),
            f"{tally.events:,}",
        )
    return table


def _share(part: int, whole: int) -> Text:
    return Text(f"{part:,} ({100 * part / whole:.3g}%)", BAD) if part else Text("0", QUIET)


def _hosts_view(result: Soak) -> Parts:
    if not result.hosts:
        return []
    table = _numbers(2, "host", "QEMU", "recorded", "replayed")
    for host in result.hosts[:_SHOWN_HOSTS]:
        table.add_row(text(host.name), text(host.qemu), f"{host.recorded:,}", f"{host.replayed:,}")
    if more := len(result.hosts[_SHOWN_HOSTS:]):
        table.add_row(Text(f"and {more:,} more", QUIET))
    apart = result.replayed_on
    places = {
        "another host": apart.another_host,
        "another worker of the same host": apart.another_worker,
        "the worker that recorded, since it was the only one": apart.same_worker,
    }
    lines = (f"{count(runs, 'run')} replayed on {where}." for where, runs in places.items() if runs)
    return [table, "", *lines]


def _totals(result: Soak) -> Parts:
    rate = f"{result.seconds:,.1f} s, {result.runs / (result.seconds or 1):,.2f} runs a second"
    if result.resumed:
        rate += f"; {result.resumed:,} from before"
    matched = f"{result.matched:,} of {count(result.runs, 'run')} matched"
    return [Text.assemble((matched, GOOD if result.passed else BAD), f" ({rate}).")]


def _numbers(labels: int, *headings: str) -> Table:
    table = grid(*headings)
    for column in table.columns[labels:]:
        column.justify = "right"
    return table
