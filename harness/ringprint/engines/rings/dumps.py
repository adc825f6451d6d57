"""What a fingerprint saves: the time that it takes to compare two runs by their whole memories."""

import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ringprint.base.progress import Progress
from ringprint.engines.interface import Boot
from ringprint.engines.rings.boot import command_line
from ringprint.engines.rings.session import drain
from ringprint.engines.rings.transports import Qmp, Wire
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess

_PIECE = 64 << 20


def time_dumps(boot: Boot, progress: Progress) -> float:
    """Runs the boot twice, and times only the reading and comparing of what the runs left."""
    # Reading shared memory would first have to allocate it, which would make a dump seem dearer.
    context = boot.context.model_copy(update={"transport": "qmp"})
    boot = replace(boot, context=context)
    with ExitStack() as stack:
        monitors = [_finished(boot, stack.enter_context(QemuProcess()), progress) for _ in range(2)]
        started = time.perf_counter()
        for start in range(0, context.memory, _PIECE):
            size = min(_PIECE, context.memory - start)
            first, second = (np.frombuffer(each.copy(start, size), "u8") for each in monitors)
            np.array_equal(first, second)  # which, unlike ==, goes on past a difference
        return time.perf_counter() - started


def _finished(boot: Boot, process: QemuProcess, progress: Progress) -> Qmp:
    wire, monitor = Wire(process), Qmp(process)
    command = command_line(find_qemu(), boot, lambda _, chunks: process.file(chunks).path)
    process.start([*command, *wire.options, *monitor.options, "-chardev", "null,id=console"])
    monitor.connect()
    drain(wire, monitor, boot.context, lambda *_: progress("running, to dump its memory"), None)
    return monitor
