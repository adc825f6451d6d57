"""Runs the benchmarks, each pair side by side in every round. Nothing else should be running."""

import json
import os
import platform
import time
from pathlib import Path

import click
import command_search
import commands
import debugging
import growth
import linux
import native
import overhead
import races
import reports
import scale
import search
import tasks
import weak_memory
from measuring import Table
from rich.console import Console
from rich.table import Table as RichTable
from ringprint import BadInput, NoAnswer
from ringprint.qemu.find import find_qemu

# With the most rounds that each is worth.
GROUPS = {
    "plain": (overhead.against_plain, None),
    "native": (native.against_native, None),
    "qemu": (overhead.against_qemu, None),
    "cpus": (overhead.by_cpus, None),
    "start": (scale.start_up, None),
    "c++": (scale.cxx_start_up, None),
    "checking": (scale.checking, None),
    "long": (scale.long_runs, 1),
    "growth": (growth.tenfold, 1),
    "reports": (reports.long_run, 1),
    "debugging": (debugging.going_back, 1),
    "linux": (linux.against_qemu, None),
    "commands": (commands.against_plain, None),
    "command-rate": (command_search.rate, None),
    "command-bugs": (command_search.bugs, 1),
    "rate": (search.rate, None),
    "long-rate": (search.long_rate, None),
    "checks": (search.checks, None),
    "races": (races.against_recording, None),
    "race-check": (races.in_every_schedule, None),
    "tasks": (tasks.costs, None),
    "bugs": (search.bugs, 1),
    "models": (weak_memory.search, 1),
    "deep": (search.deep, 1),
}
QUICK = ("start", "rate", "command-rate", "races")


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _show(title, table):
    shown = RichTable("measure", "median", "spread", "target", "", title=title, box=None)
    for row in table.values():
        spread = f"{_number(min(row.samples))}–{_number(max(row.samples))}"
        target = f"≤ {row.most}" if row.most is not None else f"≥ {row.least}" if row.least else ""
        verdict = {True: "met", False: "[red]MISSED", None: ""}[row.met]
        shown.add_row(row.name, _number(row.median) + row.unit, spread, target, verdict)
    Console(width=110).print(shown)


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
@click.option("--quick", is_flag=True, help="One round of a few short groups.")
@click.option("--json", "path", default="bench.json", show_default=True, type=Path)
def main(groups, rounds, quick, path):
    if quick:
        groups, rounds = groups or QUICK, 1
    machine = {"system": platform.platform(), "cores": os.cpu_count(), "qemu": find_qemu().version}
    rows, unmeasured = [], []
    for name in groups or GROUPS:
        measure, most_rounds = GROUPS[name]
        table, started = Table(), time.monotonic()
        for number in range(min(rounds, most_rounds or rounds)):
            click.echo(f"{name}, round {number + 1}", err=True)
            try:
                measure(table)
            except (BadInput, NoAnswer) as error:  # Linux needs apt
                click.echo(f"{name} is not measured: {error}", err=True)
                unmeasured.append(name)
                break
        _show(f"{name}, in {time.monotonic() - started:.0f} s", table)
        rows += [{**vars(row), "median": row.median, "met": row.met} for row in table.values()]
        path.write_text(json.dumps({"machine": machine, "measures": rows}, indent=1) + "\n")
    if unmeasured:
        raise click.ClickException(f"These groups were not measured: {', '.join(unmeasured)}.")


if __name__ == "__main__":
    main()
