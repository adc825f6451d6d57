"""Options that several commands share. The scenario's model checks their values, not click."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from ringprint.base.errors import BadInput
from ringprint.base.resources import SCENARIOS
from ringprint.cli.command import PATH

if TYPE_CHECKING:
    from ringprint.scenario import Scenario

Function = TypeVar("Function", bound=Callable[..., Any])

force_option = click.option("--force", is_flag=True, help="Replace what an earlier run wrote.")

POOL_KEYS = ("jobs", "cluster", "cluster_wait")
_OPTIONS = [
    click.option(
        "--jobs",
        "-j",
        type=int,
        metavar="N",
        help="Run this many at once. The default is 1, or all of a cluster's workers.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Use the workers of this Dask scheduler."),
    click.option(
        "--cluster-wait",
        metavar="DURATION",
        help="Wait this long for the Dask scheduler, or for a worker. The default is 20s.",
    ),
]


def choice(name: str, choices: str, text: str) -> Callable[[Function], Function]:
    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        return [choice for choice in choices.split("|") if choice.startswith(start)]

    return click.option(name, metavar=choices, help=text, shell_complete=complete)


def complete_scenario(
    ctx: click.Context, param: click.Parameter, start: str
) -> list[CompletionItem]:
    """Files, or failing that the bundled names."""
    bundled = sorted(path.stem for path in SCENARIOS.glob("*.toml") if path.stem.startswith(start))
    if bundled and not any(name.startswith(start) for name in os.listdir()):  # noqa: PTH208
        return [CompletionItem(name) for name in bundled]
    return [CompletionItem(start, type="file")]


transport_option = choice(
    "--transport",
    "shared|qmp|serial",
    "Choose how events leave the virtual machine. This changes no result.",
)
required_keys = click.option(
    "--key",
    "keys",
    type=PATH,
    metavar="PUBLIC",
    multiple=True,
    help="Require a signature by this public key.",
)

_SCENARIO_OPTIONS = [
    click.option(
        "--cpus", metavar="N", help="Give the virtual machine this many CPUs, from 1 to 16."
    ),
    click.option("--memory", metavar="SIZE", help="Give it this much memory, such as 512M."),
    click.option(
        "--ring", metavar="SIZE", help="Give each CPU a buffer of this size for its events."
    ),
    choice(
        "--order",
        "memory|sync",
        "Record the order of every access to memory, so that data races replay, "
        "or only that of locks and atomics, which is quicker.",
    ),
    choice(
        "--scheduler",
        "parallel|seeded",
        "Run a program's threads at once, differently each time, "
        "or one at a time as the seed decides.",
    ),
    click.option(
        "--seed", metavar="N", help="If threads take turns, let this number decide who runs when."
    ),
    click.option(
        "--slice",
        metavar="N",
        help="In a Linux command or an image, let a CPU run about N instructions in a turn.",
    ),
    click.option(
        "--clock",
        metavar="real|TIME",
        help="Start the virtual machine's clock at the real time, or at one such as 2030-01-01.",
    ),
    choice(
        "--entropy", "real|seeded", "Take random bytes from the host, or derive them from the seed."
    ),
    choice("--hash", "blake3|sha256|fnv1a256", "Compute the fingerprint with this hash function."),
    click.option(
        "--guest-hash/--no-guest-hash",
        default=None,
        help="Hash the events inside the virtual machine too, as a cross-check.",
    ),
    transport_option,
    click.option("--timeout", metavar="S", help="End the program after this many seconds."),
    click.option(
        "--runtime",
        metavar="N",
        help="Build with version N of ringprint's kernel and C library, to keep the fingerprints "
        "of an earlier release.",
    ),
    click.option(
        "--cflags", metavar="FLAGS", multiple=True, help="Pass these flags to the compiler too."
    ),
    click.option(
        "--stdin",
        type=PATH,
        metavar="FILE",
        help="Give the program this file as its standard input.",
    ),
    click.option(
        "--file",
        "files",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Let a C or C++ program open this file or folder.",
    ),
    click.option(
        "--include",
        metavar="PATH",
        multiple=True,
        help="Give a Linux command this file, folder or program.",
    ),
    click.option(
        "--env",
        metavar="NAME=VALUE",
        multiple=True,
        help="Set a variable in the program's environment.",
    ),
    click.option(
        "--kernel",
        type=PATH,
        metavar="FILE",
        help="Run a command on this Linux kernel, in place of Debian's.",
    ),
]


def scenario_options(function: Function) -> Function:
    """Adds the options that override a scenario's keys. Pass their values to `configured`."""
    for option in reversed(_SCENARIO_OPTIONS):
        function = option(function)
    return function


def configured(name: str | Path, options: dict[str, Any]) -> "Scenario":
    """A scenario. --cflags, --file, --include and --env add to it; the others replace keys."""
    from ringprint.scenario import load_scenario

    scenario = load_scenario(name)
    changes = dict(options)
    try:
        flags = [flag for text in changes.pop("cflags") for flag in shlex.split(text)]
    except ValueError as error:
        raise BadInput(f"--cflags cannot be split into words: {error}. Close each quote.") from None
    if flags:
        table = scenario.program or scenario.image
        changes["cflags"] = [*(table.cflags if table else ()), *flags]
    if files := [str(path) for path in changes.pop("files")]:
        scenario = scenario.with_files({name: Path(name).absolute() for name in files})
    for key in filter(changes.get, ("stdin", "kernel")):
        changes[key] = str(changes[key].absolute())
    command = scenario.command
    included = [_seen_from(scenario.folder, name) for name in changes.pop("include")]
    if included:
        changes["include"] = [*(command.include if command else ()), *included]
    if settings := changes.pop("env"):
        subject = command or scenario.program
        own = ((subject and subject.env) or {}).items()
        # A variable that is swept stays so, unless the option names it.
        kept = (each for each in own if f"{scenario.subject}.env.{each[0]}" not in scenario.sweep)
        changes["env"] = [*map("=".join, kept), *settings]
    return scenario.with_options(**changes)


def _seen_from(folder: Path, name: str) -> str:
    """What is no file here stays as it is, since it may be a program on PATH."""
    is_nearby = not Path(name).is_absolute() and os.path.lexists(name)
    return os.path.relpath(name, folder) if is_nearby else name


def pool_options(function: Function) -> Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function
