"""Scenario files: their defaults, the ways people save and type them, and what errors say."""

import codecs
from datetime import UTC, datetime

import pytest
from ringprint import BadInput, load_scenario
from ringprint.scenario import bundled_names, find_scenarios, parse_perturbation
from support import write

PROGRAM = '[program]\nsources = ["main.c"]\n'
FULL = """name = "café"

[program]
sources = ["main.c"]
args = ["4", "two words"]

[machine]
cpus = 2
memory = "256M"

[record]
order = "sync"
hash = "sha256"
guest_hash = true
seed = 16
timeout = 90

[expect]
output = '''
one
two
'''

[[case]]
perturb = { kind = "lock-address", delta = 0x40 }
differs = ["lock"]
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "main.c").touch()

    def load(content):
        path = tmp_path / "test.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenario(path)

    return load


def test_defaults(load):
    scenario = load(PROGRAM)
    assert scenario.name == "test"
    assert dict(scenario.machine) == {"cpus": 4, "memory": 512 << 20, "ring": 2 << 20}
    options = scenario.record
    assert (options.order, options.scheduler, options.transport) == ("memory", "parallel", "shared")
    assert (options.seed, options.timeout, options.hash) == (0, 60, "blake3")
    assert [(case.title, case.expected) for case in scenario.cases] == [("replay", "match")]


def test_every_key_is_read(load):
    scenario = load(FULL)
    assert (scenario.name, scenario.program.args) == ("café", ("4", "two words"))
    assert (scenario.machine.cpus, scenario.machine.memory) == (2, 256 << 20)
    assert (scenario.record.seed, scenario.record.timeout) == (16, 90)
    assert scenario.expect.output == "one\ntwo\n"
    (case,) = scenario.cases
    assert (case.title, case.expected, case.perturb.delta) == ("lock-address", "diverged", 64)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
    ],
)
def test_however_it_is_saved(load, mark, encoding, newline):
    assert load(mark + FULL.replace("\n", newline).encode(encoding)) == load(FULL)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(('"256M"', size) for size in ('"256 MB"', '"256MiB"', '"256m"', '"0.25G"', "268435456")),
        *(("90", timeout) for timeout in ('"90"', "90.0", '"90 s"', '"1.5m"', '"90000ms"')),
        ("cpus = 2", 'cpus = "2"'),
        ("cpus = 2", "CPUs = 2"),
        ("[machine]", "[Machine]"),
        ("seed = 16", 'seed = "0x10"'),
        ('"sync"', '"Sync"'),
        ('"sha256"', '"SHA-256"'),
        ("guest_hash = true", 'guest-hash = "yes"'),
        ('["main.c"]', '"main.c"'),
        ('["4", "two words"]', '[4, "two words"]'),
        ('["4", "two words"]', "\"4 'two words'\""),
        ('["lock"]', '"LOCK"'),
        ("[[case]]", "[case]"),
        ('kind = "lock-address", delta = 0x40', 'Kind = "Lock_Address", delta = "64"'),
        ('{ kind = "lock-address", delta = 0x40 }', '"lock-address:delta=0x40"'),
    ],
)
def test_however_it_is_typed(load, clean, typed):
    assert clean in FULL
    assert load(FULL.replace(clean, typed)) == load(FULL)


@pytest.mark.parametrize(
    "clock",
    ["2030-01-02T00:00:00Z", "2030-01-02T01:00:00+01:00", "2030-01-02", '"2030-01-02 00:00"'],
)
def test_a_clock_means_the_same_on_every_host(load, clock):
    scenario = load(f"{PROGRAM}[record]\nclock = {clock}")
    assert scenario.record.clock == datetime(2030, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize("defines", ['["N=4", "ON=1"]', "{ N = 4, ON = true }"])
def test_compiler_flags(load, defines):
    scenario = load(f'{PROGRAM}cflags = "-O2 -Wall"\ndefines = {defines}\ninclude_dirs = ["."]')
    assert scenario.program.flags == ("-O2", "-Wall", "-DN=4", "-DON=1", "-I.")


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("[machine]\ncups = 2", ["machine.cups", "Did you mean cpus?"]),
        ("[machine]\nseed = 2", ["machine.seed", "under [record]"]),
        ("[recrod]\nseed = 2", ["recrod", "Did you mean record?"]),
        ('name = "x"', ["program.name", "above the first table"]),
        ("[machine]\nzzzz = 2", ["cpus, memory, ring"]),
        ("[machine]\ncpus = 17", ["machine.cpus = 17", "16 or less"]),
        ("[machine]\ncpus = true", ["machine.cpus = true", "whole number"]),
        ("[machine]\ncpus = 2.5", ["machine.cpus", "whole number"]),
        ("[machine]\ncpus = 2\nCPUS = 3", ["cpus is given twice"]),
        ("[machine]\nmemory = 512", ["machine.memory = 512", "512 bytes", '"64M"']),
        ('[machine]\nmemory = "1,5G"', ["machine.memory", '"512M"']),
        ("[machine]\nmemory = 512M", ["line 4", "in quotes"]),
        ('[machine]\nring = "20K"', ["machine.ring", "multiple of 8K"]),
        ('[machine]\nring = "64M"\ncpus = 16', ["16 rings of 64M", "raise memory"]),
        ('[record]\norder = "synch"', ["record.order", 'Did you mean "sync"?']),
        ("[record]\norder = “sync”", ["line 4", "curly quotes"]),
        ("[record]\nguest_hash = True", ["lower case"]),
        ("[record]\ntimeout = 0", ["record.timeout", "0.001 or more"]),
        ("[record]\ntimeout = nan", ["record.timeout"]),
        ("[record]\nseed = -1", ["record.seed", "0 or more"]),
        ('[record]\nclock = "01/02/2030"', ["record.clock", "2030-01-01T00:00:00Z"]),
        ("[record]\nclock = 1960-01-01T00:00:00Z", ["record.clock", "from 1970"]),
        ('[expect]\nfingerprint = "abc"', ["expect.fingerprint", "64 hexadecimal digits"]),
        ("args = [1.50]", ["program.args[1]", "in quotes"]),
        ('stdin = "mian.c"', ["program.stdin", "main.c?"]),
        ('files = ["data\\in.txt"]', ["line 3", "paths with /"]),
        ('[[case]]\n[[case]]\ndiffers = ["locks"]', ["case[2].differs[1]", 'mean "lock"?']),
        ('[[case]]\ndiffers = ["io"]\nsame = ["io"]', ["case[1]", "both differs and same"]),
        ('[[case]]\nperturb = { kind = "lock-adress" }', ["case[1].perturb", "lock-address"]),
        ('[[case]]\nperturb = { kind = "io", bits = 1 }', ["case[1].perturb", "'bit'"]),
        ("[[case]]\nperturb = { index = 1 }", ["case[1].perturb", "add the kind"]),
        ('[[case]]\nperturb = "io:index=-1"', ["case[1].perturb", "for index, write 0 or more"]),
        ("[explore]\nfor = 0", ["explore.for", "write more than 0"]),
        ('[record]\nseed = "0x_"', ["record.seed", "whole number"]),
        ('args = "it\'s"', ["program.args", "close each quote"]),
        ("[program]", ["line 3", "once"]),
    ],
)
def test_an_error_names_file_key_and_fix(load, rest, words):
    with pytest.raises(BadInput) as caught:
        load(PROGRAM + rest + "\n")
    for word in ["test.toml", *words]:
        assert word in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "program.sources is missing"),
        (b"[program]\nsources = []", "at least 1"),
        (FULL.encode("cp1252"), "line 1: this is neither UTF-8"),
        (b"#" * (2 << 20), "limit of 1 MiB"),
        (b"a = " + b"[" * 100_000, "too deeply nested"),
    ],
    ids=["empty", "no sources", "cp1252", "huge", "deep"],
)
def test_what_is_no_scenario(load, content, cause):
    with pytest.raises(BadInput, match=cause):
        load(content)


def test_the_resolved_scenario_reads_back_the_same(load):
    scenario = load(FULL).with_options(cpus="3", clock="2030-01-01T00:00:00Z", args=['\x1b\x7f"'])
    assert (scenario.machine.cpus, scenario.record.order) == (3, "sync")
    assert load(scenario.to_toml()) == scenario


def test_options_are_checked_as_keys_are(load):
    with pytest.raises(BadInput, match="cpus = 0: write 1 or more"):
        load(PROGRAM).with_options(cpus=0)
    with pytest.raises(BadInput, match="no option 'cups'"):
        load(PROGRAM).with_options(cups=2)
    with pytest.raises(BadInput, match=r"'include' for a program. It is for a \[command\]"):
        load(PROGRAM).with_options(include=["data"])


def test_a_symbol_keeps_its_spelling_in_a_perturbation():
    perturbation = parse_perturbation("Memory: Symbol=Big_Table, QUIET=True")
    assert (perturbation.kind, perturbation.symbol, perturbation.quiet) == (
        "memory",
        "Big_Table",
        True,
    )


def test_an_underscore_stands_for_a_hyphen_only_in_a_perturbations_kind():
    assert parse_perturbation("Syscall_Result:syscall=clock_gettime").syscall == "clock_gettime"
    assert parse_perturbation("memory:address=0xa_bcd").address == 0xABCD


@pytest.mark.parametrize("name", ["my queue.c", "my queue.i"])
def test_a_bare_source_is_a_scenario(tmp_path, name):
    scenario = load_scenario(write(tmp_path / name, ""))
    assert (scenario.name, scenario.folder, scenario.program.sources) == (
        "my queue",
        tmp_path,
        (name,),
    )


def test_bundled_scenarios_load_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").mkdir()  # as a recording of that name would be
    assert "paper" in bundled_names()
    for name in bundled_names():
        assert load_scenario(*find_scenarios(name)).name == name
    with pytest.raises(BadInput, match="Did you mean philosophers"):
        load_scenario("philosopher")


def test_a_folder_gives_its_scenarios_and_no_other_toml(tmp_path):
    wanted = [
        write(tmp_path / "a.toml", PROGRAM),
        write(tmp_path / "broken.toml", "[program"),
        write(tmp_path / "capitals.toml", '[Command]\nArgv = ["true"]'),
        write(tmp_path / "deeper" / "b.toml", PROGRAM),
        write(tmp_path / "misspelt.toml", PROGRAM.replace("program", "porgram")),
    ]
    write(tmp_path / "pyproject.toml", '[project]\nname = "x"')
    write(tmp_path / "policy.toml", "[policy]")
    write(tmp_path / ".venv" / "c.toml", PROGRAM)
    for name in ("scenario.toml", "manifest.json", "kernel.elf", "program.elf"):
        write(tmp_path / "recording" / name, PROGRAM)
    assert find_scenarios(tmp_path) == wanted
    with pytest.raises(BadInput, match="holds no scenario"):
        find_scenarios(tmp_path / "recording")


def test_sources_may_be_patterns(tmp_path):
    for name in ("main.c", "odd[1].c", "odd1.c", "lib/b.c", "lib/deep/a.c", "lib/folder.c/x.h"):
        write(tmp_path / name, "")
    path = write(tmp_path / "a.toml", 'program.sources = ["lib/b.c", "lib/**/*.c", "odd[1].c"]')
    assert load_scenario(path).sources == ["lib/b.c", "lib/deep/a.c", "odd[1].c"]
    with pytest.raises(BadInput, match=r"'src/\*.c', which matches no file"):
        load_scenario(write(path, 'program.sources = ["src/*.c"]'))
