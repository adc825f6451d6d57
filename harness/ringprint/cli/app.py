"""Finds the command, runs it, and turns however it ends into output and an exit status."""

import contextlib
import difflib
import importlib
import io
import sys
import traceback
from collections.abc import Sequence

import click

from ringprint.base.errors import BadInput, NoAnswer, RingprintError, explained
from ringprint.base.interrupts import Interrupts
from ringprint.cli.command import Answer, Command, shared_options, split_arguments
from ringprint.cli.terminal import Terminal

# Each command, and the module of ringprint.cli.commands that defines a function of its name.
# Modules are imported on demand, and leave heavy imports to their functions.
COMMANDS = {
    "run": "scenarios",
    "record": "scenarios",
    "replay": "recordings",
    "diff": "recordings",
    "show": "recordings",
    "report": "recordings",
    "soak": "soak",
    "explore": "diagnosis",
    "races": "diagnosis",
    "debug": "diagnosis",
    "build": "scenarios",
    "doctor": "setup",
    "new": "setup",
    "completion": "setup",
    "verify": "evidence",
    "keygen": "evidence",
    "sign": "evidence",
    "prove": "evidence",
    "challenge": "evidence",
    "grant": "policies",
    "recheck": "policies",
}


class _Commands(click.Group):
    format_epilog = Command.format_epilog

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            near = difflib.get_close_matches(cmd_name.lower(), COMMANDS, 1)
            if near and not ctx.resilient_parsing:
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {near[0]!r}?")
            return None
        module = importlib.import_module(f"ringprint.cli.commands.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(
    cls=_Commands,
    params=shared_options(),
    epilog="ringprint explore ./my-test -o found\nringprint debug found/failure-1\n"
    "ringprint run paper",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ringprint", message="ringprint %(version)s")
def ringprint() -> None:
    """Find the order of threads that makes a program fail, and run it again exactly.

    A SCENARIO says what to run in a virtual machine: an executable, a script, a C or C++ file, or a
    TOML file, which may also name an image (a kernel or disk of your own). A recording (REC) is a
    folder from which that run can be repeated. Its fingerprint is a hash of what the run did, and a
    replay has to arrive at the same one.

    The exit status is 0 for yes, 1 for no, 2 for bad input, 3 if there is no answer, and 20 for
    evidence that does not hold.
    """


def execute(arguments: Sequence[str], interrupts: Interrupts | None = None) -> int:
    """Runs one command line, and returns its exit status."""
    # Read ahead of click, so that a usage error is reported in the form that was asked for.
    own, _ = split_arguments(arguments)
    terminal = Terminal(as_json="--json" in own, verbose="--verbose" in own)
    name = next((word for word in own if word in COMMANDS), "usage")
    try:
        try:
            with interrupts or contextlib.nullcontext():
                answer = _dispatch(arguments, terminal)
                terminal.finish(name, answer.exit_code, answer.data)
            return answer.exit_code
        except BrokenPipeError:
            raise
        except (Exception, KeyboardInterrupt) as cause:
            if terminal.verbose:
                traceback.print_exc()
            # A library that is interrupted, as in its import, may raise anything at all.
            is_its_effect = not isinstance(cause, RingprintError | KeyboardInterrupt | click.Abort)
            is_its_effect &= bool(interrupts and interrupts.has_struck)
            error = _explained(KeyboardInterrupt() if is_its_effect else cause)
            terminal.fail(name, error)
            return error.exit_code
    except (OSError, KeyboardInterrupt):  # nobody is reading
        return NoAnswer.exit_code


def _dispatch(arguments: Sequence[str], terminal: Terminal) -> Answer:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed if terminal.as_json else sys.stdout), terminal:
        result = ringprint.main(list(arguments), "ringprint", standalone_mode=False, obj=terminal)
    # --help and --version print, and end with a bare status.
    return result if isinstance(result, Answer) else Answer({"text": printed.getvalue()}, result)


def _hint(error: click.UsageError) -> str:
    is_stray = isinstance(error, click.NoSuchOption) or "unexpected extra" in error.message
    if is_stray and error.ctx and "-- ARGS" in error.ctx.get_usage():
        return "\nIf it is meant for the program, put it after --."
    return ""


def _explained(error: BaseException) -> RingprintError:
    match error:
        case click.exceptions.NoArgsIsHelpError():
            return BadInput(f"Name a command.\n\n{error.format_message()}")
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "ringprint"
            return BadInput(f"{error.format_message()}{_hint(error)}\nSee: {command} --help")
        case KeyboardInterrupt() | click.Abort():
            # click turns an interrupt into an Abort, which lacks its notes on how to go on.
            notes = getattr(error.__cause__ or error, "__notes__", [])
            return NoAnswer(" ".join(["Interrupted before there was an answer.", *notes]))
    return explained(error, "\n--verbose shows the traceback, for a bug report.")
