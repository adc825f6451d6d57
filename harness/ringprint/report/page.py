"""One HTML file that holds its own style, script and data, and may load nothing else."""

import base64
import gzip
import hashlib
import html
import json
from importlib.resources import files
from string import Template

from ringprint.report.page_data import page_data
from ringprint.report.picture import Picture

_ASSETS = files(__package__) / "assets"
_STYLES = ("page", "summary", "story", "timeline", "inspector")
# Joined into one module, so each may use what the others declare.
_SCRIPTS = (
    *("dom", "preferences", "model", "axis", "verdict", "runs", "tree", "story"),
    *("overview", "lanes", "timeline", "inspector", "navigation", "main"),
)


def render(picture: Picture) -> bytes:
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # In base64, nothing that a program wrote can be taken for markup.
    data = json.dumps(page_data(picture), separators=(",", ":")).encode()
    page = Template(_asset("page.html")).substitute(
        title=html.escape(picture.subject.title),
        policy=policy,
        style=style,
        script=script,
        data=base64.b64encode(gzip.compress(data, 6, mtime=0)).decode(),
    )
    return page.encode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
