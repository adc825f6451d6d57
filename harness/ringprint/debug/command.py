"""A Linux command as gdb is to see it: one of its processes, from its start to its end."""

import struct
from collections.abc import Mapping
from functools import cached_property

from ringprint.base.errors import NoAnswer
from ringprint.debug.image import describe_moment, position_of
from ringprint.debug.interface import Files, Scene, never_stop
from ringprint.debug.paging import Space
from ringprint.debug.process import Binaries, Process, auxiliary_vector
from ringprint.debug.registers import Description, Registers, unpacked
from ringprint.debug.travel import Travel
from ringprint.elf.unwind import Stack
from ringprint.engines.tape import Poll, Tape, Task
from ringprint.recording import Event, Recording
from ringprint.recording.archive import Archive
from ringprint.recording.contents import PAGE
from ringprint.recording.ending import (
    MAX_REPORT_BYTES,
    Modules,
    is_users,
    modules_of,
    read_ending,
    users_place,
)
from ringprint.recording.layout import REPORT
from ringprint.recording.slices import LinuxCall, call_name

_STACK_PAGES = 64  # in which the user's own frame is looked for


class CommandScene(Scene):
    def __init__(
        self, tasks: list[Task], current: Task, process: Process, auxiliary: bytes, modules: Modules
    ) -> None:
        shown = (task for task in tasks if task is current or not task.is_gone)
        self._tasks = {task.number: task for task in sorted(shown, key=lambda task: task.number)}
        self._current, self.process = current.number, process
        self._auxiliary, self._modules = auxiliary, modules

    @property
    def current(self) -> int:
        return self._current

    @property
    def threads(self) -> Mapping[int, str]:
        return {number: _remark(task) for number, task in self._tasks.items()}

    def registers(self, thread: int) -> Registers:
        task = self._tasks[thread]
        return {**unpacked(task.registers), "orig_rax": -1 if task.is_running else task.call}

    def read(self, thread: int, address: int, size: int) -> bytes:
        return self.process.read(address, size)

    def is_running(self, thread: int) -> bool:
        return bool(self._tasks[thread].is_running)

    def errno_location(self, thread: int) -> int | None:
        return self.process.errno_location(self._tasks[thread].thread_pointer)

    def thread_local(self, thread: int, offset: int, link_map: int) -> int | None:
        block = self.process.thread_locals(self._tasks[thread].thread_pointer, link_map)
        return block and block + offset

    def auxiliary_vector(self) -> bytes:
        return self._auxiliary

    def own_frame(self) -> int | None:
        registers = dict(self.registers(self.current))
        start = registers["rsp"] & -PAGE
        stack = b""
        while len(stack) < _STACK_PAGES * PAGE and (page := self.read(0, start + len(stack), PAGE)):
            stack += page
        calls = list(
            Stack(self.process.mappings(), [(start, stack)], self._modules).calls(registers)
        )
        with_line = (call for call in calls if users_place([call])[0])
        in_program = (c for c in calls if is_users(c.path) and not self.process.is_start_up(c.pc))
        own = next(with_line, None) or next(in_program, None)
        return own.pc + 1 if own and own is not calls[0] else None


class CommandTravel(Travel):
    """The process is the one that ran at the event, or else the one that failed or ended last."""

    description = Description()

    def __init__(self, recording: Recording, tape: Tape, name: str) -> None:
        super().__init__(recording, tape)
        archive = recording.image["command"]
        self._binaries, self._modules = Binaries(Archive(archive)), modules_of(archive)
        at_end = tape.tasks()
        if not at_end:
            raise NoAnswer(
                "The command never ran, so there is nothing to debug. `ringprint show` says how "
                "the run ended."
            )
        chosen = self._ender(at_end)
        if name not in ("start", "end"):
            event = recording.find_event(name)
            tape.go_to(position_of(event, tape), never_stop)
            chosen = _task_of(event, tape.tasks()) or chosen
        self.process, self._first_stack = chosen.process, chosen.first_stack
        self.first = 2 * chosen.born + 1
        self._last_thread: int | None = None
        self._is_outside = False  # whether the event that was asked for is not in its life
        if own := [task for task in at_end if task.process == self.process]:
            last = self._ender(own)
            is_over = self._crash_in(own) or (last.is_gone and all(task.is_gone for task in own))
            self._last_thread = last.number
            if not any(task.is_running for task in own) or is_over:
                self.last = 2 * max(task.last_ran for task in ([last] if is_over else own))

    def files(self) -> Files:
        scene = self.scene
        assert isinstance(scene, CommandScene)
        program = scene.process.executable
        root = {path: binary.data for path, binary in self._binaries.by_path.items()}
        return Files(program.binary.data if program else b"", root, self._binaries.links)

    def describe(self) -> str:
        if self.event and self._is_outside:
            is_start = self.tape.position == self.first
            edge = "start of the process, after" if is_start else "end of the process, before"
            return f"At the {edge} event {self.event.cpu}:{self.event.id}."
        return describe_moment(self)

    def _look(self, tape_thread: int | None) -> Scene:
        tasks = [task for task in self.tape.tasks() if task.process == self.process]
        if not tasks:
            raise NoAnswer(
                "The process has no threads at this point of the run. Choose another event."
            )
        cpu = self.tape.running_cpu

        def relevance(task: Task) -> tuple[int, ...]:
            runs = task.is_running and 1 + (task.cpu == cpu)
            return task.number == tape_thread, not task.is_gone, runs, task.last_ran

        space = Space(self.tape, tasks[0].space * PAGE)
        vector = auxiliary_vector(space, self._first_stack)
        packed = b"".join(struct.pack("<QQ", *pair) for pair in (*vector.items(), (0, 0)))
        process = Process(space, self._binaries, vector)
        return CommandScene(tasks, max(tasks, key=relevance), process, packed, self._modules)

    def _reach(self, name: str, event: Event, poll: Poll) -> Scene:
        ends = {"start": self.first, "end": self.last}
        position = ends[name] if name in ends else position_of(event, self.tape)
        self._is_outside = not self.first <= position <= self.last
        if name in ends or self._is_outside:
            self.tape.go_to(self.first if position <= self.first else self.last, poll)
            return self._look(None if position <= self.first else self._last_thread)
        self.tape.go_to(position, poll)
        task = _task_of(event, self.tape.tasks())
        return self._look(task.number if task else None)

    def _ender(self, tasks: list[Task]) -> Task:
        """The thread that the launcher blames, or else the one that exited or ran last."""
        blamed = self._crash_in(tasks) or self._matching(tasks, self._blamed[0])

        def lateness(task: Task) -> tuple[bool, bool, int]:
            return exits and call_name(task.call) == "exit_group", task.is_running, task.last_ran

        exits = self.recording.summary.outcome.kind == "exit"
        return blamed or max(tasks, key=lateness)

    def _crash_in(self, tasks: list[Task]) -> Task | None:
        registers, is_crash = self._blamed
        return self._matching(tasks, registers) if is_crash else None

    def _matching(self, tasks: list[Task], wanted: Registers) -> Task | None:
        def matches(task: Task) -> bool:
            own = unpacked(task.registers)
            # A call that was interrupted is reported at its own instruction, to be made again.
            is_there = own["rip"] - wanted["rip"] in (0, 2)
            return is_there and all(own[name] == wanted[name] for name in ("rsp", "fs_base"))

        found = filter(matches, tasks) if wanted else ()
        return max(found, key=lambda task: task.last_ran, default=None)

    @cached_property
    def _blamed(self) -> tuple[Registers, bool]:
        """The registers of the thread that crashed or is deadlocked, and whether it crashed."""
        report = self.recording.start_of_output(MAX_REPORT_BYTES + 1, REPORT)
        ending = read_ending(report, self._modules)
        if not ending or not ending.threads:
            return {}, False
        thread = max(ending.threads, key=lambda each: each.tid == ending.thread)
        return thread.registers, ending.kind != "deadlock"


def _task_of(event: Event, tasks: list[Task]) -> Task | None:
    """With the tape at the event: who made the call, or last ran on the vCPU."""
    entry, here = event.entry, [task for task in tasks if task.cpu == event.cpu]
    if isinstance(entry, LinuxCall) and entry.is_launchers:
        return None
    if isinstance(entry, LinuxCall):  # which is a waiting thread's own, if steering inserted it
        here = [
            task
            for task in tasks
            if task.last_ran == entry.instructions + 1
            or (task.thread_pointer == entry.thread_pointer and not task.is_gone)
        ]
    else:
        here = [task for task in here if not task.is_gone]
    return max(here, key=lambda task: (task.is_running, task.last_ran), default=None)


def _remark(task: Task) -> str:
    name = f"thread {task.tid}, " if task.tid else ""
    if task.is_running:
        return f"{name}on vCPU {task.cpu}"
    return name + ("not running" if task.call < 0 else f"in {call_name(task.call)}")
