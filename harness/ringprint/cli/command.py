"""What all commands share: --json, --verbose, examples in the help, and the form of an answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)  # the operations say what is wrong with one


@dataclass(frozen=True)
class Answer:
    data: Mapping[str, object]  # what --json writes; a value that is an iterator becomes a list
    exit_code: int = 0


class Command(click.Command):
    def format_epilog(self: click.Command, ctx: click.Context, formatter: Any) -> None:
        with formatter.section("Examples"):
            for line in (self.epilog or "").splitlines():
                formatter.write(f"  {line}\n")


class ProgramCommand(Command):
    """Passes whatever follows `--` as `args`, which is None if there is no `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own, program = split_arguments(args)
        rest = super().parse_args(ctx, own)
        ctx.params["args"] = program
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str] | None]:
    words = list(arguments)
    if "--" not in words:
        return words, None
    return words[: words.index("--")], words[words.index("--") + 1 :]


def shared_options() -> list[click.Parameter]:
    """These are read before the command line is parsed, so click only has to allow them."""
    helps = {
        "--json": "Write one JSON object to stdout.",
        "--verbose": "Show the traceback of an error.",
    }
    return [
        click.Option([name], is_flag=True, expose_value=False, help=text)
        for name, text in helps.items()
    ]


def command(
    *examples: str, program_args: bool = False
) -> Callable[[Callable[..., Answer]], click.Command]:
    """Makes a command of a function that takes the Terminal first."""

    def decorate(function: Callable[..., Answer]) -> click.Command:
        made = click.command(
            function.__name__,
            cls=ProgramCommand if program_args else Command,
            epilog="\n".join(examples),
        )(click.pass_obj(function))
        made.params += shared_options()
        return made

    return decorate
