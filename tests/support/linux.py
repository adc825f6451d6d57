"""Builds the programs of tests/programs/linux with the host's compiler."""

import subprocess

from support import DEADLINE_S, ROOT, line_of

PROGRAMS = ROOT / "tests" / "programs" / "linux"


def cc(source, output, *flags):
    """Compiles one of PROGRAMS as anyone would, and returns the path of what it made."""
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-g", "-w", "-pthread", PROGRAMS / source, "-o", output, *flags]
    subprocess.run(command, check=True, timeout=DEADLINE_S)
    return output


def build_crashes(folder, *flags):
    """As folder/crashes, which finds its library in folder/lib."""
    cc("library.c", folder / "lib" / "libown.so", "-shared", "-fPIC", *flags)
    linking = (f"-L{folder / 'lib'}", "-lown", "-Wl,-rpath,$ORIGIN/lib")
    return cc("crashes.c", folder / "crashes", *linking, *flags)


def marked(source, mark):
    """The file and the number of the line that ends in `// mark`."""
    return str(PROGRAMS / source), line_of(PROGRAMS / source, mark)
