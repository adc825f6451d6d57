"""For make.sh: writes Debian's kernel and its static busybox to the two paths given."""

import sys
from pathlib import Path

from ringprint.base.errors import NoAnswer
from ringprint.engines.interleaved.linux.debian import debian_kernel, fetch_file

kernel, busybox = map(Path, sys.argv[1:])
try:
    kernel.write_bytes(debian_kernel(print))
    busybox.write_bytes(fetch_file("busybox-static", r"bin/busybox$", print))
except NoAnswer as error:
    sys.exit(str(error))
