"""Lets pytest collect scenario files as tests, when it is asked to.

pytest loads this module in every project that has ringprint installed, whatever its own version.
So it holds only the option, and uses nothing that an old pytest lacks.
"""

import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    text = "Collect ringprint's scenario files as tests."
    parser.getgroup("ringprint").addoption("--ringprint", action="store_true", help=text)
    parser.addini("ringprint", text, type="bool", default=False)


def pytest_configure(config: "pytest.Config") -> None:
    if not (config.getoption("--ringprint") or config.getini("ringprint")):
        return
    if getattr(pytest, "version_tuple", (6,)) < (7,):
        raise pytest.UsageError(
            f"ringprint's scenarios need pytest 7 or later, and this is {pytest.__version__}. "
            "Upgrade pytest, or run them with `ringprint run`."
        )
    config.pluginmanager.import_plugin("ringprint.pytest_scenarios")
