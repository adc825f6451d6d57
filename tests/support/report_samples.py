"""Recordings that the tests of reports share."""

import os
import shutil
from dataclasses import replace

from ringprint import load_recording
from ringprint.recording.layout import STDOUT, Lane
from ringprint.recording.manifest import STORY
from ringprint.recording.story import PassingSchedule, Story, StoryBlock, StoryFrame, StoryLine

from support import PROGRAMS, answer, define, record, replay, write
from support.forging import replace_file, rewritten, streams_of
from support.samples import golden
from support.tiny_images import ticker

TALLY, LATE_DEADLOCK, LONG_WRITE = (
    PROGRAMS / "report" / name for name in ("tally.c", "late_deadlock.c", "long_write.c")
)
HOSTILE = '<img src=x onerror=alert(1)>"&amp;\\N[red]$data\x1b[2J\u202e'
SHOWN = r'<img src=x onerror=alert(1)>"&amp;\N[red]$data\x1b[2J\u202e'
_HOSTILE_PROGRAM = r"""
    #include <pthread.h>
    #include <stdio.h>
    static pthread_mutex_t lock __asm__("<b>&lt;");
    int main(void) {
        pthread_mutex_lock(&lock); // </script><script>alert(2)</script> RAW
        printf("</script><!--<i>\033[2J\1\377");
        pthread_mutex_unlock(&lock);
    }
"""


def diverged_paper(folder):
    """The two paths, and the JSON of the first divergence."""
    replayed = replay(golden().path, "--perturb", "lock-address", "-o", folder / "bad", status=1)
    return golden().path, folder / "bad", replayed["first_divergence"]


def diverged_image(folder):
    """An unmodified image's recording, and a replay with a flipped bit."""
    (folder / "ticker.elf").write_bytes(ticker())
    text = '[image]\nkernel = "ticker.elf"\nuntil = { serial = "all done" }'
    recorded = record(write(folder / "ticker.toml", text), folder / "ticker")
    replay(recorded, "--perturb", "memory:symbol=salt", "-o", folder / "flipped", status=1)
    return folder / "ticker", folder / "flipped"


def explored(folder, name, *options):
    """The first failure of the tally, which is expected to count two misses."""
    text = f'[program]\nsources = ["{TALLY}"]\n[expect]\noutput = "misses: 2\\n"'
    answer("explore", write(folder / "tally.toml", text), "-o", folder / name, *options, status=1)
    return folder / name / "failure-1"


def with_hostile_story(path, copy):
    """Every text of its story could act, and its last line is placed before no real event."""
    stack = (StoryFrame(HOSTILE, HOSTILE, 1),)
    texts = dict.fromkeys(("action", "file", "source", "variable", "value", "block"), HOSTILE)
    line = StoryLine(1, operation="read", line=1, before_event=(0, 0), stack=stack, **texts)
    lines = line, replace(line, before_event=(99, -1), conflicts=(0,))
    blocks = (StoryBlock(HOSTILE, 8, 0, HOSTILE, 1, stack),)
    story = Story(lines, PassingSchedule(HOSTILE, lines, ()), blocks=blocks)
    replace_file(shutil.copytree(path, copy), STORY, story.encode())
    return copy


def stalled_replay(folder):
    recorded = record(
        PROGRAMS / "replay/detour.c", folder / "detour", define("DETOUR", "for (;;) {}")
    )
    replay(recorded, "--perturb", "syscall-result:syscall=yield", "-o", folder / "stall", status=1)
    return folder / "detour", folder / "stall"


def with_other_output(path, copy, offset):
    """A copy of a recording in which one byte of the output is one more."""
    recording = load_recording(path)
    streams = streams_of(recording)
    for rows in (rows for (_, lane), rows in streams.items() if lane == Lane.IO):
        for row in (row for row in rows if row["channel"] == STDOUT):
            if 0 <= offset < row["size"]:
                row["data"][offset] += 1
            offset -= int(row["size"])
    return rewritten(recording, copy, streams).path


def hostile_recording(folder):
    """Its name, folder, source, a variable and its output all hold what could act."""
    source = write(folder / "<u>&gt;\x07.c", _HOSTILE_PROGRAM)
    source.write_bytes(source.read_bytes().replace(b"RAW", b"\xff\x1b"))
    name = "".join(f"\\u{ord(each):04x}" for each in HOSTILE)
    scenario = f'name = "{name}"\n[program]\nsources = ["<u>&gt;\\u0007.c"]'
    path = folder / os.fsdecode(b"<s>\xff.rec")
    record(write(folder / "hostile.toml", scenario), path)
    return path
