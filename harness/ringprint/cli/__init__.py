"""The commands' entry points. This is the only package that prints or exits.

Each deals with Ctrl-C before it imports anything, since an interrupted import is a traceback.
"""

import signal


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # until it can be reported
    from ringprint.cli import process

    process.main()


def cc() -> None:
    _die_of_interrupts()
    from ringprint.cli import compiler

    compiler.main("ringprint-cc", is_cxx=False)


def cxx() -> None:
    _die_of_interrupts()
    from ringprint.cli import compiler

    compiler.main("ringprint-c++", is_cxx=True)


def linked_program() -> None:
    _die_of_interrupts()
    from ringprint.cli import started

    started.main()


def _die_of_interrupts() -> None:
    """make has to see how its child died. QEMU and temporary files go however that is."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
