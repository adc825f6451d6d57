"""output_contains and output_lacks, for a program that is run and for one that is searched."""

import pytest
import tomli_w
from support import ROOT, answer

PROGRAM = ROOT / "tests" / "programs" / "explore" / "prints_its_total.c"


def scenario(folder, **expect):
    path = folder / "total.toml"
    path.write_text(tomli_w.dumps({"program": {"sources": [str(PROGRAM)]}, "expect": expect}))
    return path


def test_text_is_found_past_what_is_shown_and_across_writes(tmp_path):
    path = scenario(tmp_path, output_contains=["x\ntotal ", "absent"], output_lacks="total")
    (ran,) = answer("run", path, "--", "70000", status=1)["scenarios"]
    assert [check["passed"] for check in ran["expectations"]] == [True, True, False, False]


@pytest.mark.parametrize(
    ("expect", "unmet"),
    [
        ({"output_contains": ["x\ntotal 2\n"]}, ["output_contains"]),
        ({"output_lacks": ["FAIL", "total 1"]}, ["output_lacks"]),
        ({"output_contains": "total", "output_lacks": "total 0"}, []),
    ],
)
def test_a_search_looks_for_it_in_every_schedule(tmp_path, expect, unmet):
    found = answer("explore", scenario(tmp_path, **expect), "--", "300", status=int(bool(unmet)))
    assert [check["name"] for each in found["failures"] for check in each["unmet"]] == unmet


def test_empty_text_is_refused(tmp_path):
    failed = answer("run", scenario(tmp_path, output_lacks=[""]), status=2)
    assert "from 1 to 255 bytes" in failed["error"]["message"]
