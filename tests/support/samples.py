"""Real recordings for tests of the format: the goldens, and one long enough to fill frames."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from ringprint.recording import open_recording

from support import record, write

GOLDENS = Path(__file__).resolve().parents[1] / "compat" / "d343157" / "stored"
_TEMPORARY = tempfile.gettempdir()  # before each test gets its own
_LONG = r"""
    #include <pthread.h>
    #include <sched.h>
    #include <stdio.h>
    #include <unistd.h>
    static pthread_mutex_t locks[3];
    static void *work(void *self) {
        for (int round = 0; round < 10000; round++) {
            pthread_mutex_lock(&locks[round % 3]);
            if (round % 500 == 0)
                sched_yield();
            pthread_mutex_unlock(&locks[round % 3]);
        }
        return self;
    }
    int main(void) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
        for (int line = 0; line < 20000; line++)
            printf("line %d\n", line);
        return 7;
    }
"""
LONG_OUTPUT = "".join(f"line {line}\n" for line in range(20000))


@functools.cache
def golden(name="paper"):
    """Not to be changed. `copy_of` gives a copy that may be."""
    return open_recording(GOLDENS / name)


@functools.cache
def long_recording():
    """About 60,000 events on two CPUs. Not to be changed."""
    folder = Path(tempfile.mkdtemp(dir=_TEMPORARY))
    atexit.register(shutil.rmtree, folder)
    record(write(folder / "long.c", _LONG), folder / "long", "--cpus", 2, "--order", "sync")
    return open_recording(folder / "long")


def busiest_cpu(recording):
    return max(range(recording.context.cpus), key=recording.event_count)


def copy_of(recording, path):
    return Path(shutil.copytree(recording.path, path))
