"""`debug` on real programs, and on random walks. It needs cc, c++, rustc, go and gdb on PATH."""

import re
import subprocess
from random import Random

import pytest
import ringprint
from ringprint.debug.interface import Ended, never_stop
from ringprint.debug.session import timeline_at
from support import DEADLINE_S, PROGRAMS, record, record_c, tiny_images, write
from support.command_searches import explore
from support.debugging import printed, session
from support.linux import PROGRAMS as LINUX
from support.linux import cc, marked

TALLY = PROGRAMS / "debug/tally.c"


def explored(program, folder, *args):
    (failure,) = explore(program, folder, *args).failures
    return {"recording": failure.recording, "fingerprint": failure.recorded.fingerprint}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return cc("searched.c", tmp_path_factory.mktemp("searched") / "searched", "-std=gnu2x")


@pytest.fixture(scope="module", params=["parallel", "seeded", "linux", "steered", "image"])
def any_kind(request, tmp_path_factory, searched):
    folder = tmp_path_factory.mktemp(request.param)
    match request.param:
        case "linux":
            return record(cc(TALLY, folder / "tally"), folder / "rec", "--slice", 20)
        case "steered":
            return explored(searched, folder, "abort")
        case "image":
            tables = {"machine": {"memory": "64M", "cpus": 2}, "record": {"slice": 30}}
            keys = {"files": {"kernel": tiny_images.drivers()}, "until": None, "append": "D"}
            return record(tiny_images.scenario(folder, tables=tables, **keys), folder / "rec")
    return record_c(folder, TALLY, "--scheduler", request.param)


def test_steps_back_retrace_steps_forwards(any_kind):
    recording, random = ringprint.load_recording(any_kind["recording"]), Random(0)
    events, compared = list(recording.events()), 0
    with timeline_at(recording, "end") as timeline:

        def step(how):
            how(thread, (), never_stop, is_alone=False)
            return timeline.scene.pc(thread)

        for event in random.sample(events, min(len(events), 25)):
            try:
                timeline.go_to(f"{event.cpu}:{event.id}", never_stop)
                thread = timeline.scene.current
                ahead = [step(timeline.step) for _ in range(60)]
            except Ended:  # as the thread has
                continue
            assert [step(timeline.step_back) for _ in ahead[1:]] == ahead[-2::-1], event
            compared += 1
        assert compared >= 5
        assert timeline.conclude().matches


def test_a_guest_that_uses_stale_tlb_entries_is_caught_leaving_its_run(tmp_path):
    tables = {"machine": {"memory": "64M", "cpus": 3}, "record": {"slice": 30, "seed": 1}}
    keys = {"files": {"kernel": tiny_images.racers()}, "until": {"serial": "done"}}
    recorded = record(tiny_images.scenario(tmp_path, tables=tables, **keys), tmp_path / "rec")
    with timeline_at(ringprint.load_recording(recorded["recording"]), "end") as timeline:

        def go_back_and_forth():
            for position in range(timeline.tape.end, timeline.tape.start, -20_002):
                for goal in (position, position - 100_000, position - 100, position):
                    timeline.tape.go_to(max(goal, timeline.tape.start), never_stop)

        with pytest.raises(ringprint.NoAnswer, match="stale entry"):
            go_back_and_forth()


def test_both_directions_meet_the_same_breakpoints(searched, tmp_path):
    output = session(
        explored(searched, tmp_path, "abort"),
        *(
            "watch total",
            "reverse-continue",
            "delete",
            "set $store = $pc",
            r'dprintf *$store, "over %d\n", total',
        ),
        *("goto end", "reverse-continue", r"echo turns\n", "continue"),
    )
    back, forth = (re.findall(r"^over (\d+)", half, re.M) for half in output.split("turns\n"))
    assert (len(back), back) == (12, forth[::-1])


def test_a_deadlock_has_each_thread_at_its_lock(searched, tmp_path):
    output = session(explored(searched, tmp_path, "deadlock"), "thread apply all backtrace")
    stuck = "{}:{}".format(*marked("searched.c", "stuck"))
    assert len(re.findall(rf"lock_both .* at {stuck}", output.partition("\nThread ")[2])) == 2
    assert len(re.findall(r"\(thread \d+, in futex\)", output)) == 3


@pytest.mark.parametrize(
    ("name", "build", "commands", "wanted"),
    [
        (
            "tickets.rs",
            "rustc --test -g {} -o {}",
            ["break tickets::draw", "rc", "next"],
            "ticket = 0",
        ),
        ("account.go", "go build -o {1} {0}", ["watch 'main.balance'", "rc"], "v = -1"),
    ],
)
def test_another_language(name, build, commands, wanted, tmp_path):
    program = tmp_path / "program"
    subprocess.run(
        build.format(LINUX / "flaky" / name, program).split(), check=True, timeout=DEADLINE_S
    )
    assert wanted in session(explored(program, tmp_path), *commands, "info locals")


@pytest.mark.parametrize("flags", [["-O2"], ["-static"], ["-no-pie"]], ids=str)
def test_the_process_that_crashed_under_a_script(flags, tmp_path):
    source = write(
        tmp_path / "child.c",
        """
        #include <unistd.h>
        char word[8];
        int *volatile nowhere;
        int main(int count, char **words) {
            read(0, word, 4), close(99);
            return *nowhere + count;
        }
        """,
    )
    cc(source, tmp_path / "child", *flags)
    script = write(tmp_path / "test.sh", "#!/bin/sh\ncd /; echo abc | $1 || exit 1\n")
    script.chmod(0o755)
    child = tmp_path / "child"
    recorded = record(script, tmp_path / "rec", "--include", child, "--", child)
    output = session(recorded, "print errno", "print word", "watch word", "rc", "backtrace")
    assert "return *nowhere + count;" in output
    assert printed(output) == ["9", r'"abc\n\000\000\000"']
    assert re.search(r"#0 .*read.*\n(#.*\n)*#\d .*main ", output)


def test_an_image_with_a_disk_boots_again_to_go_back(tmp_path):
    files = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
    tables = {"machine": {"memory": "64M"}, "record": {"seed": 1}}
    scenario = tiny_images.scenario(tmp_path, files=files, tables=tables)
    look = "print/x $pc"
    output = session(record(scenario, tmp_path / "rec"), look, "rsi", look, "rsi", "si", look)
    end, back, again = printed(output)
    assert end != back == again


@pytest.mark.parametrize("has_disk", [False, True])
def test_one_vcpu_steps_back_from_its_end_and_into_it_again(has_disk, tmp_path):
    disk = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
    scenario = tiny_images.scenario(tmp_path, files=disk if has_disk else None)
    look = "print/x $pc"
    commands = (look, "rsi", look, "rsi", "si", look, "si", look, "si")
    end, back, again, last = printed(session(record(scenario, tmp_path / "rec"), *commands))
    assert last == end != back == again


def test_one_vcpu_retraces_its_steps_through_handlers(tmp_path):
    recorded = record(tiny_images.scenario(tmp_path), tmp_path / "rec")
    with timeline_at(ringprint.load_recording(recorded["recording"]), "0:2") as timeline:

        def step(how):
            how(1, (), never_stop, is_alone=False)
            return timeline.scene.pc(1)

        ahead = [step(timeline.step) for _ in range(60)]
        assert [step(timeline.step_back) for _ in ahead[1:]] == ahead[-2::-1]
        assert timeline.conclude().matches
