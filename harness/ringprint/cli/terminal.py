"""Where a command's words go: results to stdout, progress and errors to stderr."""

import functools
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Self

from ringprint.base.errors import RingprintError
from ringprint.base.text import printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.status import Status

SCHEMA_VERSION = 1
_PLAIN_PROGRESS_S = 5
_PLAIN_WIDTH = 120
_SPOOL_BYTES = 8 << 20


class Terminal:
    """rich is imported only once something is drawn, which --json in a script never needs."""

    def __init__(self, *, as_json: bool, verbose: bool) -> None:
        self.as_json = as_json
        self.verbose = verbose
        self.on_failure: Mapping[str, object] = {}  # keys that the JSON has even after an error
        self._status: Status | None = None
        self._progress_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear_progress()

    def show(self, *parts: "RenderableType") -> None:
        """Prints a result, unless JSON was asked for. Strings are never read as markup."""
        if not self.as_json:
            self.clear_progress()
            for part in parts:
                # A plain line is not broken, so that a command or a path can be copied.
                is_line = isinstance(part, str) or hasattr(part, "plain")
                self._stdout.print(part, soft_wrap=is_line)

    def list(self, lines: Iterable[str]) -> None:
        """Prints lines as they are, which is far quicker than `show`."""
        if not self.as_json:
            self.clear_progress()
            try:
                sys.stdout.writelines(f"{line}\n" for line in lines)
            except BrokenPipeError:
                raise BrokenPipeError from None  # with an errno, click would exit with 1

    def progress(self, message: str) -> None:
        """A spinner on a terminal. Elsewhere a line now and then, so that quick work is silent."""
        if sys.stderr.isatty():
            from rich.text import Text

            if self._status is None:
                self._status = self._stderr.status("")
                self._status.start()
            self._status.update(Text(printable(message)))
        elif time.monotonic() - self._progress_at >= _PLAIN_PROGRESS_S:
            self._progress_at = time.monotonic()
            print(printable(message), file=sys.stderr, flush=True)

    def clear_progress(self) -> None:
        if self._status is not None:
            self._status.stop()
            self._status = None

    def finish(self, command: str, exit_code: int, data: Mapping[str, object]) -> None:
        if self.as_json:
            schema = f"ringprint.{command}/{SCHEMA_VERSION}"
            _write_json({"schema": schema, "exit_code": exit_code, **data})
        sys.stdout.flush()

    def fail(self, command: str, error: RingprintError) -> None:
        self.error(error)
        described = {"kind": error.kind, "message": str(error)}
        self.finish(command, error.exit_code, {**self.on_failure, "error": described})

    def error(self, error: RingprintError) -> None:
        self.clear_progress()
        message = printable(str(error), lines=True)
        if sys.stderr.isatty():
            from rich.text import Text

            self._stderr.print(Text.assemble(("error: ", "bold red"), message), soft_wrap=True)
        else:
            print(f"error: {message}", file=sys.stderr)

    @functools.cached_property
    def _stdout(self) -> "Console":
        return _console(stderr=False)

    @functools.cached_property
    def _stderr(self) -> "Console":
        return _console(stderr=True)


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit with 1, which means "no"

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PLAIN_WIDTH
    return Plain(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def _write_json(data: Mapping[str, object]) -> None:
    """Spools the object first, so that a failure half-way cannot leave half of it on stdout."""
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, "w+") as spool:
        for position, (key, value) in enumerate(data.items()):
            spool.write(f"{', ' if position else '{'}{json.dumps(key)}: ")
            if isinstance(value, Iterator):
                spool.write("[")
                for number, item in enumerate(value):
                    spool.write(", " * bool(number) + json.dumps(item))
                spool.write("]")
            else:
                spool.write(json.dumps(value))
        spool.write("}\n")
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
