#!/usr/bin/python3
"""Two threads may both find that a folder is missing, and then one cannot make it."""

import os
import sys
import threading

done = []


def prepare():
    if not os.path.exists("/tmp/work"):  # noqa: PTH110
        os.mkdir("/tmp/work")  # noqa: PTH102
    done.append(True)


threads = [threading.Thread(target=prepare) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
sys.exit(len(done) != 2)
