"""[measure] and [plot]: what a sweep reads from each run, and how that is drawn."""

import re
from typing import Annotated, Literal

from ringprint.scenario.table import Table
from ringprint.scenario.values import AnyCase, Many, Text

COLUMNS = ("fingerprint", "events", "outcome", "passed")  # that every sweep's table has


class Cost(Table):
    """A measure that ringprint takes itself."""

    seconds: Annotated[Literal["run", "fingerprint", "dump"], AnyCase]


def check_measure(value: object) -> "str | Cost":
    if isinstance(value, dict | Cost):
        return Cost.model_validate(value)
    example = r"as in 'lost (\d+)'"
    try:
        if not isinstance(value, str) or not re.compile(value).groups:
            raise ValueError(f"write a pattern with brackets round what is to be read, {example}")
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"that is no regular expression ({error}); write one, {example}") from None
    return value


class Plot(Table):
    x: Text = ""
    y: Many[Text] = ()
    x_label: Text = ""
    y_label: Text = ""
