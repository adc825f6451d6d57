"""Makes the golden recordings, receipts and proof again, by real runs.

Their purpose is that later releases still verify and replay them, so once a release is out,
add new ones beside them instead of running this.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import ringprint
from ringprint import evidence

HERE = Path(__file__).resolve().parent
RUNS = {
    "paper": {"hash": "blake3"},
    "wordcount": {"hash": "sha256", "order": "memory", "cpus": 2},
    "capabilities": {"hash": "fnv1a256", "scheduler": "seeded", "cpus": 3},
    "relay": {},
}


def main():
    sys.path.insert(0, str(HERE.parent))
    from test_unmodified import scenario

    with tempfile.TemporaryDirectory() as folder:
        runs = {name: (name, options) for name, options in RUNS.items()}
        runs["ticker"] = scenario(Path(folder), checkpoint_every=10**7), {}
        fingerprints = {
            name: ringprint.record(source, HERE / name, force=True, **options).fingerprint
            for name, (source, options) in runs.items()
        }
    (HERE / "fingerprints.json").write_text(json.dumps(fingerprints, indent=2) + "\n")

    paper = ringprint.load_recording(HERE / "paper")
    with tempfile.TemporaryDirectory() as folder:  # the private keys are not kept
        recorder, replayer = (
            evidence.generate_keys(Path(folder, name)) for name in ("recorder", "replayer")
        )
        evidence.sign(paper, evidence.load_private_key(recorder.private))
        assert ringprint.replay(paper, sign=replayer.private).receipt
        for keys in (recorder, replayer):
            shutil.copy(keys.public, HERE)
    taken = next(event for event in paper.events() if event.name == "lock")
    (HERE / "paper.proof").write_bytes(evidence.prove(paper, "lock", taken.cpu, taken.id))


if __name__ == "__main__":
    main()
