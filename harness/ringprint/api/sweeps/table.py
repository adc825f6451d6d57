"""A sweep as a CSV file, in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Sequence
from unicodedata import normalize

from ringprint.api.sweeps.results import Row, number_in
from ringprint.base.text import printable
from ringprint.scenario import Scenario
from ringprint.scenario.model import COLUMNS

MARK = ",".join(COLUMNS).encode() + b"\r\n"  # how the heading ends
_FORMULA = re.compile(r"\s*[=+@-]")


def table_of(scenario: Scenario, rows: Sequence[Row]) -> bytes:
    columns = [*scenario.sweep, *scenario.measure, *COLUMNS]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.cell(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """A spreadsheet takes what follows an apostrophe as it is."""
    shown = printable(cell)
    is_formula = _FORMULA.match(normalize("NFKC", shown)) and number_in(shown) is None
    return f"'{shown}" if is_formula else shown
