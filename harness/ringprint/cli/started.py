"""What a linked program's script starts: one run, with the program's own output and status."""

import itertools
import os
import shlex
import signal
import sys
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn

from ringprint.base.errors import BadInput, explained
from ringprint.base.text import printable
from ringprint.cli.process import start_lean

_OPTIONS = "RINGPRINT_OPTIONS"
_NEVER_ENDS, _OWN_FAILURE = 124, 125  # as timeout(1) has them
_AS_ON_THE_HOST = {"timeout": 7 * 24 * 3600, "memory": "3G"}  # the most that a scenario allows


def main() -> NoReturn:
    environment = dict(os.environ)
    start_lean()
    try:
        status = _run(sys.argv[1], sys.argv[2:], environment)
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except Exception as error:
        _say(explained(error))
        status = _OWN_FAILURE
    os._exit(status)


def _run(name: str, arguments: list[str], environment: dict[str, str]) -> int:
    from ringprint.api.direct import run_directly
    from ringprint.cli.options import configured
    from ringprint.recording.layout import STDERR, STDOUT
    from ringprint.recording.outcome import exit_status

    options = _options()
    own = {key: options.pop(key) for key in ("writable", "output", "force")}
    options |= {key: most for key, most in _AS_ON_THE_HOST.items() if options[key] is None}
    scenario = configured(name, options | {"args": arguments})
    with run_directly(scenario, name, environment, progress=_say, **own) as (recording, dropped):
        for channel, pieces in itertools.groupby(recording.writes(STDOUT, STDERR), itemgetter(0)):
            with open(channel, "wb", closefd=False) as stream:
                stream.writelines(data for _, data in pieces)
        status = exit_status(recording)  # which needs no lines, and those take long to read
        outcome = recording.summary.outcome if status is None else None
    if dropped and os.isatty(2):
        more = f" and {len(dropped) - 1} more" * (len(dropped) > 1)
        _say(
            f"{dropped[0]}{more} stayed in the guest. {_OPTIONS}='--write .' brings such files out."
        )
    if outcome:
        status = outcome.status
        place = f" at {outcome.file}:{outcome.line}" if outcome.file else ""
        _say(f"{name}: {outcome.description}{place}")
        for wait in outcome.waits:
            place = f" at {wait.file}:{wait.line}" if wait.file else ""
            _say(f"  thread {wait.thread} waits in {wait.operation} for {wait.name}{place}")
    return _NEVER_ENDS if status is None else status


def _options() -> dict[str, Any]:
    import click

    from ringprint.cli.command import PATH
    from ringprint.cli.options import force_option, scenario_options

    @click.command(add_help_option=False)
    @click.option(
        "--write", "writable", type=click.Path(True, False, path_type=Path), multiple=True
    )
    @click.option("--output", "-o", type=PATH)
    @force_option
    @scenario_options
    def options(**_: object) -> None:
        """Only parsed."""

    try:
        return options.make_context(_OPTIONS, shlex.split(os.environ.get(_OPTIONS, ""))).params
    except click.UsageError as error:
        raise BadInput(f"{_OPTIONS}: {error.format_message()}") from None
    except ValueError as error:
        raise BadInput(
            f"{_OPTIONS} cannot be split into words: {error}. Close each quote."
        ) from None


def _say(message: object) -> None:
    print(f"ringprint: {printable(message, lines=True)}", file=sys.stderr, flush=True)
