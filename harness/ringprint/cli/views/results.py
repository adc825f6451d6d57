"""What `run` and `doctor` found."""

import difflib
from collections.abc import Sequence
from itertools import islice

from rich import box
from rich.table import Table
from rich.text import Text

from ringprint.api.scenarios import CaseResult, ScenarioResult
from ringprint.cli.views.comparisons import replay_details
from ringprint.cli.views.parts import (
    BAD,
    GOOD,
    QUIET,
    Parts,
    command_line,
    count,
    grid,
    text,
    warnings_view,
)
from ringprint.cli.views.runs import execution_view, notes_view
from ringprint.compare.expectations import Check
from ringprint.engines import Finding

_LONGEST_CELL = 22  # so that the table fits in 80 columns
_DIFF_LINES = 30
_STATUS_STYLES = {"passed": GOOD, "warning": "yellow", "failed": BAD, "not_checked": QUIET}


def scenario_view(result: ScenarioResult, *, alone: bool) -> Parts:
    """In full if it is the only scenario or if it failed, and otherwise in a line."""
    name, recorded = result.scenario.name, result.recorded
    if recorded is None:
        return [] if alone else [Text.assemble(("ERROR  ", BAD), text(name))]
    if result.passed and not alone:
        detail = f"  {count(recorded.events, 'event')}, {count(len(result.cases), 'case')}"
        line = Text.assemble(("PASS   ", GOOD), text(f"{name:<20}"), (detail, QUIET))
        return [line, *notes_view([recorded.note]), *warnings_view(recorded.warnings)]
    view: Parts = [] if alone else [Text.assemble(("FAIL   ", BAD), text(name)), ""]
    view += execution_view(recorded)
    for check in result.checks:
        if check.name == "output" and not check.passed:
            view += ["", *_output_difference(check)]
    for case in result.cases:
        if alone or not case.check.passed:
            view += ["", _case_heading(case), *replay_details(case.replayed)]
    matches = [case.replayed for case in result.cases if case.replayed.verdict == "match"]
    limits = [text(str(replayed.comparison.coverage), QUIET) for replayed in matches[:1]]
    return [*view, "", _summary_table(result), *limits, *([] if alone else [""])]


def totals_view(results: Sequence[ScenarioResult]) -> Parts:
    failed = [result for result in results if not result.passed]
    if len(results) > 1:
        total = f"\n{len(results) - len(failed)} of {len(results)} scenarios passed"
    elif results[0].error:
        total = ""
    else:
        cases = results[0].cases
        total = f"{sum(case.check.passed for case in cases)} of {count(len(cases), 'case')} passed"
        if unmet := [check.name for check in results[0].checks if not check.passed]:
            total = f"Failed: the run does not have the expected {' or '.join(unmet)}. {total}."
    view: Parts = [Text(total, BAD if failed else GOOD)] if total else []
    for result in failed or results[:1]:
        if result.recorded and result.recorded.path and not failed:
            view.append(text(f"Recordings are in {result.recorded.path.parent}"))
        elif result.recorded and result.recorded.path:
            view += ["", text(f"{result.scenario.name} is kept in {result.recorded.path}")]
            view += [text(f"Report: {report}") for report in result.reports]
            view += [Text("To see it again:"), *map(command_line, result.reproduction)]
    return view


def findings_view(findings: Sequence[Finding]) -> Parts:
    table = grid("", "", "")
    for finding in findings:
        status = Text(finding.status.replace("_", " "), _STATUS_STYLES[finding.status])
        table.add_row(status, text(finding.name), text(finding.detail))
    if any(finding.status == "failed" for finding in findings):
        return [table, "", Text("This machine cannot run ringprint yet.", BAD)]
    return [table, "", Text("This machine can run ringprint.", GOOD)]


def _case_heading(case: CaseResult) -> Text:
    return Text.assemble(text(case.case.title, "bold"), "  ", _result(case.check))


def _result(check: Check) -> Text:
    return Text("PASS", GOOD) if check.passed else Text("FAIL", BAD)


def _summary_table(result: ScenarioResult) -> Table:
    table = Table(box=box.ROUNDED, border_style=QUIET)
    for heading in ("test", "expected", "actual", "result"):
        table.add_column(heading, overflow="fold")
    for check in result.checks:
        values = (_cell(check, value) for value in (check.expected, check.actual))
        table.add_row(text(f"recorded {check.name}"), *values, _result(check))
    if result.cases:
        table.add_section()
    for check in (case.check for case in result.cases):
        table.add_row(text(check.name), text(check.expected), text(check.actual), _result(check))
    return table


def _cell(check: Check, value: str) -> Text:
    is_text = check.name == "output" or (
        check.name.startswith("output") and value == check.expected
    )
    shown = text(f'"{value[:_LONGEST_CELL]}"' if is_text else value)
    shown.truncate(_LONGEST_CELL, overflow="ellipsis")
    return shown


def _output_difference(check: Check) -> Parts:
    """Line ends are shown, since a missing one is the commonest difference."""
    sides = (output.splitlines(keepends=True) for output in (check.expected, check.actual))
    expected, actual = sides
    lines = islice(difflib.unified_diff(expected, actual, n=2, lineterm=""), 2, _DIFF_LINES)
    styles = {"-": "green", "+": "red"}
    return [
        Text("  The output is not the expected one (- expected, + actual)", "bold"),
        *(text(f"  {line[:200]}", styles.get(line[0], QUIET)) for line in lines),
    ]
