"""Where the guest sources, image recipes and bundled scenarios are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries them inside the package; a checkout has them at its top.
ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

GUEST = ROOT / "guest"
IMAGES = ROOT / "images"
SCENARIOS = ROOT / "scenarios"
