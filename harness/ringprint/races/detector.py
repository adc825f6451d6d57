"""Runs the detector of guest/races/ on this machine, over the trace of a replay."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_bool, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.resources import GUEST
from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key
from ringprint.races.report import Access, Region, Report
from ringprint.recording import Recording
from ringprint.recording.layout import Sync, Window

# Where the code ends, and where the program's own variables lie among libc's.
MARKS = ("__rp_text_end", "__rp_data_start", "__rp_data_end", "__rp_bss_start")

_READER = Path(__file__).with_name("reader.c")
_FLAGS = ("-std=gnu17", "-O2", "-flto", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror")
_NO_STACK, _QUICK = 1 << 62, 1 << 63  # of an origin
_WRITES, _ATOMIC, _FREES, _OPERATION = 1, 2, 4, 16  # of enum manner
_MOST_FRAMES = 32


class _Racer(Structure):
    _fields_ = tuple((n, c_uint64) for n in ("origin", "thread", "manner", "base", "pc", "owner"))


class _Race(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("address", "variable")),
        *((name, c_uint32) for name in ("has_region", "thread")),
        *((name, c_uint64) for name in ("start", "origin")),
        ("racers", _Racer * 2),
        ("next", c_void_p),
    )


class _Tally(Structure):
    _fields_ = (("accesses", c_uint64), ("threads", c_uint64), ("reads_code", c_bool))


class Detector:
    def __init__(self, library: ctypes.CDLL, recording: Recording) -> None:
        names = recording.symbols
        self.report = Report(names, recording.namer, self._stack)
        # Of each variable that has raced: which pairs of hooks did, and whether it is reported.
        self._pairs: set[tuple[int, frozenset[int]]] = set()
        self._reported: set[int] = set()
        self._wanted: list[tuple[int, Window]] = []  # by variable
        self.accesses = self.threads = 0
        self.reads_code = False  # whether the program has read its own instructions
        self._library = library
        library.read_trace.restype, library.next_race.restype = c_char_p, c_bool
        bounds = names.variable_bounds
        self._bounds = (c_uint64 * len(bounds))(*bounds)
        marks = (c_uint64 * len(MARKS))(*(names.marks[mark] for mark in MARKS))
        library.start_reading(marks, self._bounds, c_size_t(len(bounds)))

    def feed(self, trace: bytes) -> None:
        failure = self._library.read_trace(trace, c_size_t(len(trace)))
        if failure:
            raise BadInput(f"Past a limit: {failure.decode()}.")
        if failure is not None:
            raise NoAnswer(
                "The guest's trace of accesses is malformed, so no race can be told from it. "
                "Record the run again with this ringprint."
            )
        tally = _Tally.in_dll(self._library, "tally")
        self.accesses, self.threads = tally.accesses, tally.threads
        self.reads_code = tally.reads_code
        race = _Race()
        while self._library.next_race(ctypes.byref(race)):
            self._add(race)

    def wanted_stacks(self, *, for_every_pair: bool) -> set[Window]:
        """Where quick accesses raced on a variable that has no report, or as a new pair."""
        return {
            window
            for variable, window in self._wanted
            if for_every_pair or variable not in self._reported
        }

    def _add(self, race: _Race) -> None:
        origins = [racer.origin for racer in race.racers]
        pair = race.variable, frozenset(map(self._pc_of, origins))
        quick = [Window(*divmod(each - _QUICK, 1 << 32)) for each in origins if each & _QUICK]
        if not quick:
            region = Region(race.start, race.thread, _stack_in(race.origin))
            earlier, later = map(_access, race.racers)
            self.report.add(race.address, region if race.has_region else None, earlier, later)
            self._reported.add(race.variable)
        elif pair not in self._pairs:
            self._wanted += [(race.variable, window) for window in quick]
        self._pairs.add(pair)

    def _pc_of(self, origin: int) -> int:
        if origin & _QUICK:
            return origin % (1 << 32)
        stack = _stack_in(origin)
        return 0 if stack is None else next(iter(self._stack(stack)), 0)

    def _stack(self, number: int) -> list[int]:
        pcs = (c_uint64 * _MOST_FRAMES)()
        count = self._library.read_stack(c_uint32(number), pcs, c_size_t(len(pcs)))
        return list(pcs[:count])[::-1]


def _stack_in(origin: int) -> int | None:
    return None if origin & _NO_STACK else origin % (1 << 32)


def _access(racer: _Racer) -> Access:
    operation = racer.manner // _OPERATION
    return Access(
        racer.thread,
        _stack_in(racer.origin),
        bool(racer.manner & _WRITES),
        bool(racer.manner & _ATOMIC),
        bool(racer.manner & _FREES),
        Sync(Sync.INIT + operation - 1) if operation else None,
        (racer.base, racer.pc) if racer.owner else None,
    )


@contextmanager
def open_detector(recording: Recording) -> Iterator[Detector]:
    """The detector's state is in global variables, so each has its own copy of the library."""
    with scratch_folder() as folder:
        (folder / "detector.so").write_bytes(build_detector())
        try:
            library = ctypes.CDLL(str(folder / "detector.so"))
        except OSError as error:
            raise NoAnswer(
                f"The race detector cannot be loaded ({error}). Set TMPDIR to a folder that "
                "programs may run from."
            ) from None
        try:
            yield Detector(library, recording)
        finally:
            library.stop_reading()
            ctypes.CDLL(None).dlclose(c_void_p(library._handle))


@functools.cache
def build_detector() -> bytes:
    shared = GUEST / "races"
    texts = tree_key(shared), _READER.read_bytes(), (GUEST / "kernel" / "uapi.h").read_bytes()
    key = key_of("detector", toolchain.key(), platform.machine(), *texts, *_FLAGS)
    sources = [_READER, *sorted(shared.glob("*.c"))]
    return cached(key, lambda: toolchain.host_library(sources, [*_FLAGS, f"-I{GUEST}"]))
