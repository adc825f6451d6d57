"""Published test vectors, which are kept beside the repository and not in it."""

import json
import os
from pathlib import Path

import pytest

_DEFAULT = Path(__file__).resolve().parents[3] / "shared" / "vectors"
FOLDER = Path(os.environ.get("RINGPRINT_VECTORS", _DEFAULT))


def vector_path(name):
    if not (FOLDER / name).exists():
        pytest.skip(
            f"the published vectors {name} are absent; RINGPRINT_VECTORS names their folder"
        )
    return FOLDER / name


def vectors(name):
    return json.loads(vector_path(name).read_bytes())
