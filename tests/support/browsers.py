"""Finds a Chromium for the tests of the report page. scripts/setup.sh runs this to ask for one."""

import shutil
import subprocess
import sys
from pathlib import Path

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


def chromium_path():
    """None if there is none that runs. A snap cannot read the tests' temporary files."""
    for path in filter(None, map(shutil.which, (*_NAMES, _ON_MACOS))):
        asked = subprocess.run([path, "--version"], capture_output=True, check=False)
        if asked.returncode == 0 and b"snap" not in asked.stdout:
            return path
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


if __name__ == "__main__":
    sys.exit(chromium_path() is None)
