"""Recordings that the tests of reports share."""

import os

from support import record, replay, write
from support.samples import golden
from support.tiny_images import ticker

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


def hostile_recording(folder):
    """Its name, folder, source, a variable and its output all hold what could act."""
    source = write(folder / "<u>&gt;\x07.c", _HOSTILE_PROGRAM)
    source.write_bytes(source.read_bytes().replace(b"RAW", b"\xff\x1b"))
    name = "".join(f"\\u{ord(each):04x}" for each in HOSTILE)
    scenario = f'name = "{name}"\n[program]\nsources = ["<u>&gt;\\u0007.c"]'
    path = folder / os.fsdecode(b"<s>\xff.rec")
    record(write(folder / "hostile.toml", scenario), path)
    return path
