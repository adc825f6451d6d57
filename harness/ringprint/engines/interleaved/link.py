"""Starts a QEMU with the plugin, and talks to that. plugin/plugin.h and control.c match this."""

import functools
import os
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ringprint.base.errors import NoAnswer
from ringprint.engines.interleaved.releases import plugin_for, unfit
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess

_SILENCE_S = 120  # a running plugin speaks every million instructions
_REQUEST, _HEADER, _STATUS = struct.Struct("=4Q"), struct.Struct("=3I"), struct.Struct("=QII")


class Request(IntEnum):
    RUN = 0
    INTERLEAVE = 1
    LOG_EVENTS = 2
    CPUS = 3
    SET_BYTE = 4
    SET_REGISTER = 5
    SAVE = 6
    LOAD = 7
    STEER = 8
    GUIDE = 9
    ACCOUNT = 10
    MARK = 11
    REWIND = 12
    FORGET = 13
    LOOK_OUT = 14
    SCAN = 15
    TASKS = 16
    SERIAL = 17
    VARY = 18
    CONFLICTS = 19
    STOP_AT_SERIAL = 20


class Message(IntEnum):
    DONE = 0
    FAILED = 1
    RESULT = 2
    ENTRIES = 3
    OUTPUT = 4
    ALIVE = 5
    NOTE = 6


@dataclass(frozen=True)
class Answer:
    instructions: int
    cpu: int
    stop: int
    result: bytes


Listener = Callable[[Message, int, bytes], None]  # gets a message's kind, subject and contents


class Link:
    """Lives as long as `process`. `options` are QEMU's, and `settings` the plugin's."""

    def __init__(
        self,
        process: QemuProcess,
        qemu: Qemu,
        options: Sequence[str] = ("-machine", "none"),
        settings: Mapping[str, int] = {},
        folder: Path | None = None,
    ) -> None:
        self._process = process
        self._socket, far = process.connection()
        self._socket.settimeout(_SILENCE_S)
        self._reader = process.enter_context(self._socket.makefile("rb"))
        library = process.file([plugin_for(qemu)], in_memory=True).path
        arguments = (f"{name}={value}" for name, value in {"socket": far, **settings}.items())
        command = [
            qemu.path,
            *("-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-S"),
            *(("-sandbox", "on") if qemu.has_sandbox else ()),
            *("-accel", "tcg,thread=single", "-plugin", ",".join([library, *arguments])),
            *options,
        ]
        process.start(command, folder, {**os.environ, "LD_PRELOAD": library})
        self.build = self.receive().result.hex()

    def send(self, request: Request, *arguments: int, rest: bytes = b"") -> None:
        """A request has up to three arguments. `rest` follows it."""
        try:
            self._socket.sendall(_REQUEST.pack(request, *(*arguments, 0, 0, 0)[:3]) + rest)
        except OSError:
            raise self._lost() from None

    def receive(self, listener: Listener | None = None) -> Answer:
        """Waits for the end of an answer. `listener` gets the entries and output before that."""
        result = b""
        while True:
            kind, subject, size = _HEADER.unpack(self._read(_HEADER.size))
            data = self._read(size)
            if kind == Message.DONE:
                instructions, cpu, stop = _STATUS.unpack(data)
                return Answer(instructions, cpu, stop, result)
            if kind == Message.FAILED:
                raise NoAnswer(f"{data.decode()}\n{self._process.last_words()}".strip())
            if kind == Message.RESULT:
                result += data
            elif listener:
                listener(Message(kind), subject, data)

    def _read(self, size: int) -> bytes:
        try:
            data = self._reader.read(size)
        except OSError:
            raise self._lost() from None
        if len(data) < size:
            raise self._lost()
        return data

    def _lost(self) -> NoAnswer:
        return self._process.failure("ringprint's plugin inside QEMU does not answer.")


@functools.cache
def build_of(qemu: Qemu) -> str:
    """The linker's identifier of the binary, behind any wrapper script. Raises as check_qemu."""
    plugin_for(qemu)
    with QemuProcess() as process:
        try:
            return Link(process, qemu).build
        except NoAnswer as error:
            if process.was_killed:
                raise
            raise unfit(qemu, (process.last_words() or str(error)).strip(". \n")) from None


def check_qemu(qemu: Qemu) -> None:
    """Raises NoAnswer, with what is missing and which builds serve. It boots nothing."""
    build_of(qemu)
