"""Each command at a usual size and at ten times that, in CPU time and in the harness's memory."""

import subprocess

from measuring import PROGRAMS, THREADS, cost_of
from ringprint.base.scratch import scratch_folder
from search import TEN_THREADS

LOCKS = PROGRAMS["locks"][0]
FUNCTION = "int f{0}(int *p) {{ for (int i = 0; i < {0}; i++) p[i] += g; return *p; }}\n"


def tenfold(table):
    with scratch_folder() as folder:
        cost_of("keygen", folder / "owner")
        key = folder / "owner.key"
        native = folder / "native"
        subprocess.run(["cc", "-O2", "-pthread", LOCKS, "-o", native], check=True)
        for warmed in (LOCKS, TEN_THREADS, "bank", native):
            cost_of("record", warmed, "-o", folder / "warm", "--force", "--", 1, 1, statuses=(0, 1))
        usual, large = (dict(_costs(folder / str(n), n, key, native)) for n in (1, 10))
    for name, cost in usual.items():
        table.add(f"{name}: usual", cost.cpu_seconds, unit=" s")
        table.add(f"{name}: time at ten times", large[name].cpu_seconds / cost.cpu_seconds, most=11)
        table.add(f"{name}: memory at ten times", large[name].megabytes / cost.megabytes, most=10)


def _costs(folder, times, key, native):
    folder.mkdir()
    ours, linux = folder / "ours", folder / "linux"
    # Named after the folder, so that no earlier round has left it in the cache.
    text = f'const char *name = "{folder}";\nint g;\nint main(void) {{}}\n'
    (source := folder / "many.c").write_text(
        text + "".join(map(FUNCTION.format, range(200 * times)))
    )
    sweep = f'[program]\nsources = ["{LOCKS}"]\nargs = ["2", "10"]\n[sweep]\n'
    (swept := folder / "sweep.toml").write_text(
        f'{sweep}"record.seed" = {{ from = 1, to = {10 * times} }}\n'
    )
    commands = {
        "build, 200 functions": ["build", source, "-o", folder / "built"],
        "record, 100,000 events": ["record", LOCKS, "-o", ours, "--", THREADS, 50_000 * times],
        "replay": ["replay", ours],
        "show --events": ["show", ours, "--events"],
        "report": ["report", ours, "-o", folder / "page.html"],
        "races": ["races", ours],
        "sign": ["sign", ours, "--key", key],
        "prove": ["prove", ours, "--component=event", "--cpu=0", "--event=0", "-o", folder / "p"],
        "challenge": ["challenge", ours, "--key", key, "-o", folder / "audit"],
        "explore, 5,000 schedules": ["explore", TEN_THREADS, "--schedules", 5000 * times],
        "soak, 10 runs": ["soak", "bank", "--runs", 10 * times, "-o", folder / "soak"],
        "sweep, 10 combinations": ["run", swept],
        "record a Linux command": ["record", native, "-o", linux, "--", THREADS, 200_000 * times],
        "replay a Linux command": ["replay", linux],
    }
    for name, arguments in commands.items():
        yield name, cost_of(*arguments)
