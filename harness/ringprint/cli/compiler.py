"""The commands `ringprint-cc` and `ringprint-c++`. They import neither click nor rich."""

import gc
import os
import signal
import sys
from functools import partial
from typing import NoReturn

from ringprint.base.errors import explained
from ringprint.base.progress import silent
from ringprint.base.text import printable

_HELP = """\
Usage: {name} [OPTIONS] FILE...

Compiles and links for ringprint's kernel, with the options of gcc and clang. What it links is a
SCENARIO for any ringprint command, and runs once under ringprint when it is started directly.

Examples:
  make CC=ringprint-cc CXX=ringprint-c++
  cmake -B build -DCMAKE_C_COMPILER=ringprint-cc -DCMAKE_CXX_COMPILER=ringprint-c++
  {name} -O2 -o queue-test queue.c test.c && ringprint explore ./queue-test

docs/reference/programs.md has the rest.
"""


def main(name: str, *, is_cxx: bool) -> NoReturn:
    gc.disable()  # the pass makes millions of strings, and no cycles
    status = compile_as(name, sys.argv[1:], is_cxx=is_cxx)
    os._exit(status)


def compile_as(name: str, arguments: list[str], *, is_cxx: bool) -> int:
    from ringprint.driver.arguments import parse_arguments
    from ringprint.driver.compiling import Refused
    from ringprint.driver.linking import Voice
    from ringprint.driver.steps import answer_to, perform

    def say(kind: str, message: object) -> None:
        print(f"{name}: {kind}: {printable(message, lines=True)}", file=sys.stderr, flush=True)

    # A probe may take anything on stderr for a failure, so only a person is told of progress.
    voice = Voice(partial(say, "warning"), partial(say, "note") if os.isatty(2) else silent)
    try:
        invocation = parse_arguments(arguments, is_cxx=is_cxx)
        questions = invocation.questions
        if "-v" in invocation.flags and not invocation.inputs:
            print(answer_to("--version"), end="", file=sys.stderr, flush=True)
        elif not questions or (invocation.inputs and set(questions) <= {"-Wl,-v", "-Wl,-V"}):
            for data in filter(None, perform(invocation, voice)):
                sys.stdout.buffer.write(data)
        for question in questions:
            print(_HELP.format(name=name) if question == "--help" else answer_to(question), end="")
        sys.stdout.flush()
    except Refused:
        return 1
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        say("error", explained(error))
        return 1
    return 0
