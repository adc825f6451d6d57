"""Fuzzes one reader with atheris. In tests/: python -m fuzz recording -max_total_time=600

Options go to libFuzzer. It saves an input that fails in fuzz/findings, where test_fuzz.py runs it.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ringprint"]):
    from fuzz.targets import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"usage: python -m fuzz {'|'.join(TARGETS)} [LIBFUZZER OPTIONS]")
name, *options = sys.argv[1:]
folder = Path(tempfile.mkdtemp(prefix="ringprint-fuzz-"))  # libFuzzer exits without cleaning up
target = TARGETS[name](folder)
corpus, findings = folder / "corpus", Path(__file__).parent / "findings"
corpus.mkdir()
findings.mkdir(exist_ok=True)
for number, seed in enumerate(target.seeds()):
    (corpus / str(number)).write_bytes(seed)
limits = ["-timeout=10", f"-artifact_prefix={findings}/{name}-"]
atheris.Setup([name, str(corpus), *limits, *options], target)
atheris.Fuzz()
