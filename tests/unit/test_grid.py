"""How a [sweep] may be written, and what is refused before anything runs."""

import pytest
from ringprint import BadInput, load_scenario
from ringprint.scenario.grid import Grid
from support.sweeps import sweep_file


def combinations(folder, sweep, rest=""):
    return list(Grid(load_scenario(sweep_file(folder, sweep, rest))))


@pytest.mark.parametrize(
    "sweep",
    [
        '"machine.cpus" = [2, 4]',
        "machine.cpus = [2, 4]",
        '"Machine.CPUs" = ["2", "4"]',
        "machine = { cpus = { from = 2, to = 5, step = 2 } }",
        '[sweep.machine]\ncpus = { From = "2", To = "4", Step = 2 }',
    ],
)
def test_spellings_give_the_same_combinations(tmp_path, sweep):
    found = combinations(tmp_path, sweep)
    assert [(each.title, each.scenario.machine.cpus) for each in found] == [
        ("cpus=2", 2),
        ("cpus=4", 4),
    ]


def test_the_last_key_varies_fastest_and_other_keys_stay(tmp_path):
    sweep = '"record.order" = ["sync", "memory"]\n"program.args" = [["a b", 1], "c d"]'
    found = [each.scenario for each in combinations(tmp_path, sweep)]
    assert [(each.record.order, each.program.args) for each in found] == [
        (order, args) for order in ("sync", "memory") for args in (("a b", "1"), ("c", "d"))
    ]
    assert {each.record.scheduler for each in found} == {"seeded"}


def test_entries_and_cases_are_swept_too(tmp_path):
    sweep = """
        "program.defines.N" = 7
        "program.defines" = "A N=1"
        program.env.Threads = 3
        "case.parallel" = true
    """
    ((scenario,),) = [[each.scenario for each in combinations(tmp_path, sweep)]]
    assert (scenario.program.defines, scenario.program.env) == (("A=1", "N=7"), {"Threads": "3"})
    assert [case.parallel for case in scenario.cases] == [True]


def test_an_option_leaves_its_key_one_value(tmp_path):
    path = sweep_file(tmp_path, '"machine.cpus" = [1, 2]\n"record.seed" = [5, 6]')
    grid = Grid(load_scenario(path).with_options(cpus="3"))
    assert [each.title for each in grid] == ["cpus=3,seed=5", "cpus=3,seed=6"]


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ('"machine.cpu" = [1]', "Did you mean machine.cpus?"),
        ("seed = [1]", "Did you mean record.seed?"),
        ('"machine.seed" = [1]', "Did you mean record.seed?"),
        ('"command.argv" = ["a"]', "there is no [command]. Did you mean program.args?"),
        ('"machine.cpus.x" = [1]', "no key to sweep"),
        ('"program.env." = [1]', "no key to sweep"),
        (
            '"expect.output" = ["a", "a,name=b"]\n"case.name" = ["b,name=c", "c"]',
            "two combinations named output=a,name=b,name=c",
        ),
        ('"machine.cpus" = [1, 99]', "machine.cpus = 99: write 16 or less"),
        ('"machine.cpus" = []', "at least one value"),
        ('"machine.cpus" = [2, "2"]', "twice"),
        ('"machine.cpus" = [1]\nmachine.cpus = [2]', "twice"),
        ('"record.slice" = [5]', "record.slice is for a [command]"),
        ('"program.stdin" = ["absent"]', "there is no"),
        ('"record.seed" = { from = 9, to = 1 }', "counts upwards"),
        ('"record.seed" = { from = 1 }', "from = 1, to = 20"),
        ('"record.seed" = { from = 1, to = 9000000000000000000 }', "at most 100,000"),
        (
            '"record.seed" = { from = 1, to = 90000 }\n"record.timeout" = { from = 1, to = 90000 }',
            "8,100,000,000 combinations",
        ),
        ("[measure]\nlost = 'lost'", "brackets"),
        ("[measure]\nlost = '('", "no regular expression"),
        ("[measure]\nevents = '(.)'", "rename it"),
        ("[measure]\nt = { seconds = 'dumps' }", 'Did you mean "dump"?'),
        ("[measure]\nlost = '(.)'\n[plot]\ny = 'lots'", "choose from lost, events"),
    ],
)
def test_a_mistake_is_named_when_the_file_is_read(tmp_path, sweep, words):
    with pytest.raises(BadInput) as refusal:
        load_scenario(sweep_file(tmp_path, sweep, ""))
    assert words in str(refusal.value)


def test_only_a_program_s_dump_can_be_timed(tmp_path):
    path = tmp_path / "command.toml"
    path.write_text('[command]\nargv = ["true"]\n[measure]\ndump = { seconds = "dump" }')
    with pytest.raises(BadInput, match=r"only for a \[program\]"):
        load_scenario(path)
