"""A failure's story: its steps, its blocks, the stacks that matter, and a schedule that passes."""

import posixpath
from collections import Counter, defaultdict

from rich.text import Text

from ringprint.base.text import printable
from ringprint.cli.views.parts import QUIET, Parts, count, place, text
from ringprint.recording.story import StoryBlock, StoryFrame, StoryLine
from ringprint.search import Failure

_STORY_LINES = 40
_STACKS, _FRAMES = 4, 6
_SOURCE_CHARACTERS = 60


def story_view(failure: Failure) -> Parts:
    view = _View(failure)
    return [
        *view.lines(failure.story, failure.story_left_out),
        *view.blocks(),
        *view.stacks(),
        *view.passing(),
    ]


class _View:
    def __init__(self, failure: Failure) -> None:
        self._failure = failure
        self._runner = "vCPU" if failure.recorded.context.variation else "thread"
        told: list[StoryLine | StoryBlock] = [*failure.story, *failure.blocks]
        told += failure.passing.lines if failure.passing else ()
        files = {each.file for each in told} | {frame.file for each in told for frame in each.stack}
        self._names = Counter(posixpath.basename(file) for file in files if file)

    def _place(self, at: StoryLine | StoryBlock | StoryFrame) -> str:
        """A file goes by its own name, unless another in the story has that too."""
        name = posixpath.basename(at.file or "")
        return place(name if self._names[name] == 1 else at.file, at.line)

    def lines(self, story: tuple[StoryLine, ...], left_out: int = 0) -> list[Text]:
        shown = {at: self._columns(story[at]) for at in _worth_showing(story)}
        steps = [columns for at, columns in shown.items() if story[at].operation != "gap"]
        widths = [max((len(each[column]) for each in steps), default=0) for column in range(3)]
        lines, last = [], -1 - left_out
        for at, columns in shown.items():
            if at > last + 1:
                lines.append(Text(f"  ... {count(at - last - 1, 'line')} left out", QUIET))
            line, last = story[at], at
            who, where, what = map(str.ljust, columns, widths)
            style = "bold yellow" if _is_decisive(line) else "bold" if line.is_key else ""
            source = text(f"  {(line.source or '')[:_SOURCE_CHARACTERS]}", QUIET)
            step = Text.assemble(f"  {who}  ", (f"{where}  ", QUIET), (what, style), source)
            lines.append(text(f"  {line.action}", QUIET) if line.operation == "gap" else step)
            lines[-1].rstrip()
        return lines

    def _columns(self, line: StoryLine) -> tuple[str, str, str]:
        return f"{self._runner} {line.thread}", printable(self._place(line)), printable(line.action)

    def blocks(self) -> Parts:
        alike = defaultdict(list)
        for block in self._failure.blocks:
            places = " < ".join(self._place(each) for each in _own(block.stack)[:3])
            origin = f"allocated at {places}" if places else "allocated by libc"
            alike[f"{count(block.size, 'byte')}, {origin}"].append(block.name.split()[-1])
        return [
            text(f"  block{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {words}", QUIET)
            for words, numbers in alike.items()
        ]

    def stacks(self) -> Parts:
        """Of each thread's key steps, one for each chain of calls."""
        chains: dict[object, Text] = {}
        for line in self._failure.story:
            if line.is_key and (frames := _own(line.stack)):
                calls = [f"{each.function or '?'} {self._place(each)}" for each in frames]
                chain = " < ".join(calls[:_FRAMES] + ["..."] * (len(calls) > _FRAMES))
                key = line.thread, frames[0].function, *calls[1:]
                chains.setdefault(key, text(f"  {self._runner} {line.thread}  {chain}"))
        shown = list(chains.values())[-_STACKS:]
        return ["", Text("The call stacks of the key steps:"), *shown] if shown else []

    def passing(self) -> Parts:
        if passing := self._failure.passing:
            heading = text(f"In the nearest schedule that passes, {passing.description}:")
            return ["", heading, *self.lines(passing.lines)]
        tried = count(self._failure.schedules_tried, "change")
        words = f"No single change of order was found that makes it pass, in {tried} tried."
        return ["", Text(words)] if self._failure.schedules_tried else []


def _own(stack: tuple[StoryFrame, ...]) -> list[StoryFrame]:
    return [frame for frame in stack if frame.file]


def _is_decisive(line: StoryLine) -> bool:
    return line.is_preemption or line.is_unusual


def _worth_showing(story: tuple[StoryLine, ...]) -> list[int]:
    """Of a long story, the lines nearest to a preemption or to the end."""
    marks = [at for at, line in enumerate(story) if _is_decisive(line)] + [len(story)]
    nearest = sorted(range(len(story)), key=lambda at: (min(abs(at - m) for m in marks), -at))
    return sorted(nearest[:_STORY_LINES])
