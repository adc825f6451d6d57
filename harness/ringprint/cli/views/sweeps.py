"""What a sweep came to: a line for each combination, with its seeds taken together."""

import statistics
from collections.abc import Sequence

from rich.text import Text

from ringprint.api.sweeps import Row, Sweep
from ringprint.api.sweeps.results import abridged, grouped, numbers_of
from ringprint.cli.views.parts import BAD, GOOD, QUIET, Parts, count, grid, text, warnings_view
from ringprint.scenario.grid import SEED

_MOST_LINES, _MOST_FAILURES, _LONGEST_CELL = 40, 5, 30


def sweep_view(sweep: Sweep) -> Parts:
    scenario, rows = sweep.scenario, sweep.rows
    keys = [key for key in scenario.sweep if key != SEED]
    measures = list(scenario.measure) or ["events"]
    groups = grouped(rows, keys)
    table = grid(*[""] * (len(keys) + len(measures) + 1))
    table.add_row(*(text(heading, "bold") for heading in (*keys, *measures, "passed")))
    for values, own in list(groups.items())[:_MOST_LINES]:
        cells = [
            *(abridged(each, _LONGEST_CELL) for each in values),
            *(_spread(own, name) for name in measures),
        ]
        passed = sum(row.passed for row in own)
        tally = Text(f"{passed} of {len(own)}", GOOD if passed == len(own) else BAD)
        table.add_row(*map(text, cells), tally)
    view: Parts = [text(scenario.name, "bold"), table]
    if len(groups) > _MOST_LINES:
        view.append(Text(f"  … and {len(groups) - _MOST_LINES:,} more, which --table has.", QUIET))
    if len(groups) < len(rows):
        view.append(Text("  Each figure is the median over the seeds, and their range.", QUIET))

    failed = [row for row in rows if not row.passed and not row.error_kind]
    for row in failed[:_MOST_FAILURES]:
        view += ["", Text.assemble(("FAIL   ", BAD), text(row.name))]
        view += [text(f"  {line}") for line in row.failure]
    if len(failed) > _MOST_FAILURES:
        view += ["", f"… and {len(failed) - _MOST_FAILURES:,} more failures."]
    earlier = f" ({sweep.resumed:,} had been run before)" if sweep.resumed else ""
    total = f"{sum(row.passed for row in rows):,} of {count(len(rows), 'combination')} passed"
    view += ["", *warnings_view(sweep.warnings)]
    view.append(Text.assemble((total, GOOD if sweep.passed else BAD), earlier))
    places = {
        "The table is": sweep.table,
        "The plot is": sweep.plot,
        "Recordings are": sweep.folder,
    }
    return [*view, *(text(f"{what} in {path}") for what, path in places.items() if path)]


def _spread(rows: Sequence[Row], column: str) -> str:
    if not (numbers := numbers_of(rows, column)):
        texts = filter(None, dict.fromkeys(row.cell(column) for row in rows))
        return abridged(", ".join(texts), _LONGEST_CELL)
    low, middle, high = map(_figure, (min(numbers), statistics.median(numbers), max(numbers)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e16 else f"{number:.4g}"
