"""A sweep as a CSV file, in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Sequence
from unicodedata import normalize

from ringprint.api.sweeps.results import Row, number_in
from ringprint.base.text import printable
from ringprint.scenario import Scenario
from ringprint.scenario.measures import COLUMNS

_MARK = ",".join(COLUMNS).encode() + b"\r\n"  # how the heading ends
_FORMULA = re.compile(r"\s*[=+@-]")


def is_table(start: bytes) -> bool:
    """Whether a file that begins so was written by a sweep."""
    return b"".join(start.partition(b"\n")[:2]).endswith(_MARK)


def table_of(scenario: Scenario, rows: Sequence[Row]) -> bytes:
    columns = [*scenario.sweep, *scenario.measure, *COLUMNS]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.cell(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """Some spreadsheets end a cell at a semicolon too."""
    return ";".join(map(_without_formula, printable(cell).split(";")))


def _without_formula(shown: str) -> str:
    """A spreadsheet takes what follows an apostrophe as it is."""
    is_formula = _FORMULA.match(normalize("NFKC", shown)) and number_in(shown) is None
    return f"'{shown}" if is_formula else shown
