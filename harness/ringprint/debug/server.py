"""Answers gdb's remote protocol from a Timeline. A thread's number there is its pthread_t."""

import re
from contextlib import suppress

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.text import printable
from ringprint.debug.guest import Stop
from ringprint.debug.interface import Ended
from ringprint.debug.threads import USER_END, Thread
from ringprint.debug.timeline import Timeline
from ringprint.qemu.gdb import Link
from ringprint.recording.layout import PROGRAM_BASE

_REFUSED = "E01"
_SIGKILL = 9
_PACKET = re.compile(r"([qQv][A-Za-z]+\??|.?)[:,;]?(.*)", re.DOTALL)
_BREAKPOINT_FIELDS = {"0": "swbreak:;", "1": "hwbreak:;"}
_FIXED_ANSWERS = {
    "qSupported": "PacketSize=2000;swbreak+;hwbreak+;vContSupported+",
    "vCont?": "vCont;c;C;s;S",
    "qAttached": "1",
    "qsThreadInfo": "l",
    **dict.fromkeys(("!", "D", "vKill"), "OK"),
    **dict.fromkeys("GPMX", _REFUSED),  # whatever would change the run
}


class Connection:
    """One connection of gdb's. It connects anew after `goto`, which makes it forget the past."""

    def __init__(self, timeline: Timeline, gdb: Link) -> None:
        self._timeline, self._gdb = timeline, gdb
        self._points: set[str] = set()
        self._selected: int | None = None

    def serve(self) -> None:
        with suppress(EOFError):
            while found := _PACKET.fullmatch(self._gdb.receive()):
                try:
                    answer = self._answer(found[1], found[2])
                except (ValueError, LookupError, Ended):  # such as a thread that is no more
                    answer = _REFUSED
                self._gdb.send(answer)

    def _answer(self, name: str, rest: str) -> str:
        timeline = self._timeline
        match name:
            case "?":
                return "W00" if timeline.has_ended else self._stopped("T05")
            case "vCont":
                return self._resume(rest.split(";"))
            case "vRun":
                timeline.go_to(timeline.recording.find_event("start"))
                return self._stopped("T05")
            case "qRcmd":
                return self._command(bytes.fromhex(rest).decode(errors="replace").split())
            case "qC":
                return f"QC{timeline.scene.current.id + 1:x}"
            case "qfThreadInfo" if timeline.has_ended:
                return "l"
            case "qfThreadInfo":
                return "m" + ",".join(f"{id + 1:x}" for id in timeline.scene.threads)
            case "qThreadExtraInfo":
                thread = self._thread(int(rest, 16))
                return f"thread {thread.id}{', waiting' * thread.waits}".encode().hex()
            case "T":
                return "OK" if int(rest, 16) - 1 in timeline.scene.threads else _REFUSED
            case "H":
                self._selected = int(rest[1:], 16) if rest[0] == "g" else self._selected
                return "OK"
            case "g":
                return timeline.scene.registers(self._thread(self._selected))
            case "m":
                address, size = (int(word, 16) for word in rest.split(","))
                return timeline.scene.read(address, size).hex() or _REFUSED
            case "qGetTLSAddr":
                number, offset, _ = (int(word, 16) for word in rest.split(","))
                return f"{timeline.scene.thread_local(self._thread(number), offset):x}"
            case "Z" if PROGRAM_BASE <= int(rest.split(",")[1], 16) < USER_END:
                self._points.add(rest)
                return "OK"
            case "z":
                self._points.discard(rest)
                return "OK"
        return _REFUSED if name == "Z" else _FIXED_ANSWERS.get(name, "")

    def _thread(self, number: int | None) -> Thread:
        scene = self._timeline.scene
        return scene.threads[number - 1] if number and number > 0 else scene.current

    def _stopped(self, reason: str) -> str:
        self._selected = None
        return f"{reason}thread:{self._timeline.scene.current.id + 1:x};"

    def _resume(self, actions: list[str]) -> str:
        """The schedule says who runs, so a request to hold the other threads only mutes them."""
        timeline = self._timeline
        stop: Stop | None
        try:
            if actions[0][0] in "sS":
                thread = self._thread(int(actions[0].partition(":")[2] or "0", 16))
                watches = {point for point in self._points if point[0] not in _BREAKPOINT_FIELDS}
                stop = timeline.step(thread, self._points if actions[1:] else watches, self._gdb)
            else:
                stop = timeline.run(self._points, self._gdb)
        except Ended:
            return self._ended()
        if stop is None:
            return self._stopped("T05")
        if stop.interrupted or stop.watch:
            return self._stopped("T02" if stop.interrupted else f"T05{stop.watch}")
        is_hardware = f"1,{timeline.scene.cpu.pc:x},1" in self._points
        return self._stopped(f"T05{_BREAKPOINT_FIELDS[str(int(is_hardware))]}")

    def _ended(self) -> str:
        if not self._timeline.conclude().matches:
            self._say("The replay has ended. It DIVERGED from the recording.")
            return f"X{_SIGKILL:02x}"
        outcome = self._timeline.recording.summary.outcome
        self._say(f"The replay has ended: {outcome.description}.")
        self._say("Its fingerprint is the same as the recording's.")
        status = (outcome.status or 0) % 256
        # Any other status is a shell's for a signal, or 0 for a run that would never have ended.
        return f"W{status:02x}" if outcome.kind == "exit" else f"X{status % 128 or _SIGKILL:02x}"

    def _command(self, words: list[str]) -> str:
        timeline = self._timeline
        try:
            match words:
                case ["goto", event]:
                    timeline.go_to(timeline.recording.find_event(event), self._gdb)
                case ["event"]:
                    self._say(self._position())
                case _:
                    raise BadInput("The commands are `goto CPU:ID|start|end` and `event`.")
        except (BadInput, NoAnswer) as error:
            self._say(str(error))
            return _REFUSED
        return "OK"

    def _position(self) -> str:
        event, recording = self._timeline.event, self._timeline.recording
        if self._timeline.has_ended:
            return "The replay has ended."
        if event is None:
            counts = enumerate(self._timeline.events_logged())
            ahead = [f"{cpu}:{n}" for cpu, n in counts if n < recording.event_count(cpu)]
            return f"Between events. The next on each CPU: {', '.join(ahead)}."
        text = event.describe(recording.symbols)
        if event.name == "outcome":
            text = recording.summary.outcome.description
        return f"At event {event.cpu}:{event.id}, in thread {event.thread}: {text}"

    def _say(self, line: str) -> None:
        self._gdb.send("O" + f"{printable(line)[:1000]}\n".encode().hex())
