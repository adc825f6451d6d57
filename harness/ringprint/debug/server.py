"""Answers gdb's remote protocol from a Timeline."""

import re
from contextlib import suppress

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.text import printable
from ringprint.debug.interface import Ended, Interrupted, Stop, Timeline
from ringprint.debug.registers import ERRNO_LOCATION
from ringprint.engines.tape import MAX_POINTS, Point, PointKind
from ringprint.qemu.gdb import Link

_REFUSED = "E01"
_SIGKILL = 9
_PACKET = re.compile(r"([qQv][A-Za-z]+\??|b[cs]|.?)[:,;]?(.*)", re.DOTALL)
_SUPPORTED = "PacketSize=2000;swbreak+;hwbreak+;vContSupported+;qXfer:features:read+"
_KINDS = (PointKind.BREAK, *PointKind)  # by the number in a Z packet
_FIELDS = ("swbreak:;", "hwbreak:;", "watch:{:x};", "rwatch:{:x};", "awatch:{:x};")  # likewise
_FIXED_ANSWERS = {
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
        self._points: set[tuple[int, Point]] = set()  # each with its number in a Z packet
        self._selected = self._stepped = 0
        self.failure: NoAnswer | None = None  # after which the replay is of no more use

    def serve(self) -> None:
        with suppress(EOFError):
            while found := _PACKET.fullmatch(self._gdb.receive()):
                try:
                    answer = self._answer(found[1], found[2])
                except (ValueError, LookupError, Ended):  # such as a thread that is no more
                    answer = _REFUSED
                except NoAnswer as error:
                    self.failure = self.failure or error
                    is_resuming = found[1] in ("vCont", "bc", "bs")
                    answer = f"X{_SIGKILL:02x}" if is_resuming else _REFUSED
                    if is_resuming:
                        self._say(str(error))
                self._gdb.send(answer)

    def _answer(self, name: str, rest: str) -> str:
        timeline = self._timeline
        match name:
            case "qSupported":
                features = ";ReverseStep+;ReverseContinue+" * timeline.goes_back
                has_vector = not timeline.has_ended and timeline.scene.auxiliary_vector()
                return _SUPPORTED + features + (";qXfer:auxv:read+" if has_vector else "")
            case "qXfer":
                return self._transfer(*rest.split(":"))
            case "?":
                return "W00" if timeline.has_ended else self._stopped(Stop("step"))
            case "vCont" if rest[0] in "sS":
                first, *others = rest.split(";")
                return self._resume("s", int(first.partition(":")[2] or "0", 16), not others)
            case "vCont":
                return self._resume("c")
            case "bc" | "bs" if timeline.goes_back:
                return self._resume(name, self._stepped, self._stepped > 0)
            case "vRun":
                timeline.go_to("start", self._poll)
                return self._stopped(Stop("step"))
            case "qRcmd":
                return self._command(bytes.fromhex(rest).decode(errors="replace").split())
            case "qfThreadInfo" if timeline.has_ended:
                return "l"
            case "H" if rest[0] == "g":
                self._selected = int(rest[1:], 16)
                return "OK"
            case "H":
                self._stepped = int(rest[1:], 16)
                return "OK"
            case "Z" | "z":
                return self._set_point(*_numbers(rest), is_wanted=name == "Z")
        return _FIXED_ANSWERS.get(name) or self._look(name, rest)

    def _look(self, name: str, rest: str) -> str:
        """The answers that come from the scene."""
        timeline = self._timeline
        match name:
            case "qC":
                return f"QC{timeline.scene.current:x}"
            case "qfThreadInfo":
                timeline.forget_skipped()  # gdb asks this whenever it stops for the user
                return "m" + ",".join(f"{thread:x}" for thread in timeline.scene.threads)
            case "qThreadExtraInfo":
                return timeline.scene.threads[int(rest, 16)].encode().hex()
            case "T":
                return "OK" if int(rest, 16) in timeline.scene.threads else _REFUSED
            case "g":
                return timeline.description.pack(timeline.scene.registers(self._thread()))
            case "p":
                values = dict(timeline.scene.registers(self._thread()))
                if timeline.description.source_of(int(rest, 16)) == ERRNO_LOCATION:
                    location = timeline.scene.errno_location(self._thread())
                    values |= {ERRNO_LOCATION: location} if location else {}
                return timeline.description.pack(values, int(rest, 16))
            case "m":
                return timeline.scene.read(self._thread(), *_numbers(rest)).hex() or _REFUSED
            case "qGetTLSAddr":
                address = timeline.scene.thread_local(*_numbers(rest))
                return f"{address:x}" if address else _REFUSED
        return ""

    def _thread(self, number: int = 0) -> int:
        """By default the selected one, whose memory is still read after it has gone."""
        scene = self._timeline.scene
        return next((n for n in (number, self._selected) if n in scene.threads), scene.current)

    def _transfer(self, object_: str, _operation: str, _annex: str, window: str) -> str:
        is_vector = object_ == "auxv"
        data = (
            self._timeline.scene.auxiliary_vector() if is_vector else self._timeline.description.xml
        )
        offset, size = _numbers(window)
        piece = data[offset : offset + size // 2].decode("latin-1")
        escaped = re.sub(r"[#$}*]", lambda found: "}" + chr(ord(found[0]) ^ 0x20), piece)
        return ("m" if offset + len(piece) < len(data) else "l") + escaped

    def _set_point(self, number: int, address: int, size: int, *, is_wanted: bool) -> str:
        point = Point(_KINDS[number], address, size)
        if not is_wanted:
            self._points.discard((number, point))
            return "OK"
        if address not in self._timeline.addresses or len(self._points) == MAX_POINTS:
            return _REFUSED
        self._points.add((number, point))
        return "OK"

    def _poll(self) -> None:
        with suppress(EOFError):
            if not self._gdb.take_interrupt():
                return
        raise Interrupted

    def _resume(self, how: str, number: int = 0, is_locked: bool = False) -> str:
        """The schedule says who runs, so a request to hold the other threads only mutes them."""
        timeline, points = self._timeline, sorted({point for _, point in self._points})
        try:
            if not is_locked and self._gdb.take_interrupt():  # a step is over before it could ask
                stop = Stop("interrupt")
            elif how in ("c", "bc"):
                stop = (timeline.run if how == "c" else timeline.run_back)(points, self._poll)
            else:
                step = timeline.step if how == "s" else timeline.step_back
                stop = step(self._thread(number), points, self._poll, is_alone=is_locked)
        except Ended:
            return self._ended()
        return self._stopped(stop)

    def _stopped(self, stop: Stop) -> str:
        self._selected = 0
        fields = "replaylog:begin;" if stop.reason == "start" else ""
        if stop.point:
            numbers = (number for number, point in self._points if point == stop.point)
            fields = _FIELDS[min(numbers, default=0)].format(stop.point.address)
        signal = "T02" if stop.reason == "interrupt" else "T05"
        return f"{signal}{fields}thread:{self._timeline.scene.current:x};"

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
                    timeline.go_to(event, self._poll)
                case ["event"]:
                    self._say(
                        "The replay has ended." if timeline.has_ended else timeline.describe()
                    )
                case _:
                    raise BadInput("The commands are `goto CPU:ID|start|end` and `event`.")
        except (BadInput, NoAnswer) as error:
            self._say(str(error))
            return _REFUSED
        return "OK"

    def _say(self, line: str) -> None:
        self._gdb.send("O" + f"{printable(line)[:1000]}\n".encode().hex())


def _numbers(text: str) -> list[int]:
    return [int(word, 16) for word in text.split(",")]
