"""Runs each fuzz target on its seeds and on every input that the fuzzer has seen fail."""

from pathlib import Path

import pytest
from fuzz.targets import TARGETS

FINDINGS = Path(__file__).parents[1] / "fuzz" / "findings"


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_findings_pass_the_targets_assertions(tmp_path, name):
    target = TARGETS[name](tmp_path)
    inputs = [*target.seeds(), *(path.read_bytes() for path in sorted(FINDINGS.glob(f"{name}-*")))]
    assert inputs
    for data in inputs:
        target(data)
