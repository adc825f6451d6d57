"""A sweep as a figure: measures against a swept key, with their spread over the seeds."""

import importlib.util
import io
import itertools
import math
import statistics
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ringprint.api.sweeps.results import Row, abridged, grouped, number_in, numbers_of
from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.text import printable
from ringprint.scenario import Scenario
from ringprint.scenario.grid import SEED, cell_text
from ringprint.scenario.measures import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARK = "Plotted by ringprint"
# With no date, the same table gives the same bytes.
_METADATA: dict[str, dict[str, str | None]] = {
    ".svg": {"Creator": _MARK, "Date": None},
    ".pdf": {"Creator": _MARK, "CreationDate": None},
    ".png": {"Software": _MARK},
}
_PANEL_INCHES = 3.4, 2.5  # a column of a two-column paper
_LEGEND_ROW_INCHES = 0.17
# Okabe and Ito's, which colour-blind readers can tell apart, as they can the markers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _DASHES = "osD^vP", ("-", "--", ":", "-.")
_MOST_LINES, _MOST_TICKS, _LONGEST_LABEL = 24, 12, 60
_LOGARITHMIC_FROM = 100  # the ratio of the largest value to the smallest
_LARGEST = 1e150  # beyond it the arithmetic of an axis may overflow
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": _MARK,
    "savefig.dpi": 300,
}


@dataclass(frozen=True)
class _Layout:
    x: str  # a swept key, a measure or "events"
    along: str  # the swept key that each line follows
    apart: list[str]  # the swept keys that give a line for each of their values
    panels: list[tuple[str, ...]]  # what each has on its vertical axis

    @classmethod
    def of(cls, scenario: Scenario) -> "_Layout":
        chosen = scenario.plot or Plot()
        varied = [key for key, values in scenario.sweep.items() if len(values) > 1]
        keys = [key for key in varied if key != SEED]
        if not scenario.sweep:
            raise BadInput(
                f"{scenario.path} has no [sweep], so there is nothing to plot against. "
                "Add one, or leave out --plot."
            )
        along = chosen.x if chosen.x in scenario.sweep else (keys or varied or [*scenario.sweep])[0]
        measures = [name for name in scenario.measure if name != chosen.x] or ["events"]
        panels: list[tuple[str, ...]] = [chosen.y] if chosen.y else [(name,) for name in measures]
        return cls(chosen.x or along, along, [key for key in keys if key != along], panels)


def is_plot(start: bytes) -> bool:
    """Whether a file that begins so was written by a sweep."""
    return _MARK.encode() in start


def check(scenario: Scenario, path: Path) -> None:
    """Refuses before the sweep what could not be drawn after it."""
    if path.suffix.lower() not in _METADATA:
        raise BadInput(f"The format of {path} is unknown. End a plot's name in .svg, .pdf or .png.")
    layout = _Layout.of(scenario)
    lines = len(layout.panels[0]) * math.prod(len(scenario.sweep[key]) for key in layout.apart)
    if lines > _MOST_LINES:
        raise BadInput(
            f"The plot would have {lines:,} lines, and the limit is {_MOST_LINES}. Name the key "
            "with the most values as x under [plot], or draw your own from --table."
        )
    if importlib.util.find_spec("matplotlib") is None:
        raise NoAnswer(
            "--plot needs Matplotlib, which is not installed. Install ringprint with its extra: "
            "`pip install 'ringprint[plot]'`, or `pip install '.[plot]'` in a checkout."
        )


def plot_of(scenario: Scenario, rows: Sequence[Row], path: Path) -> bytes:
    import matplotlib.style
    from matplotlib.figure import Figure

    layout, chosen, suffix = _Layout.of(scenario), scenario.plot or Plot(), path.suffix.lower()
    with_numbers = [each for each in layout.panels if any(_drawable(rows, y) for y in each)]
    panels = with_numbers or layout.panels[:1]
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        width, height = _PANEL_INCHES
        figure = Figure((width, height * len(panels)), layout="constrained")
        for number, measures in enumerate(panels, 1):
            axes = figure.add_subplot(len(panels), 1, number)
            _draw(axes, layout, measures, rows, scenario.sweep[layout.along])
            axes.set_xlabel(_label(chosen.x_label or layout.x))
            names = ", ".join(measures)
            words = f"{chosen.y_label} ({names})" if len(panels) > 1 else chosen.y_label
            axes.set_ylabel(_label(words if chosen.y_label else names))
            if (seeds := len(scenario.sweep.get(SEED, ()))) > 1 and layout.along != SEED:
                axes.set_title(
                    f"median and range of {seeds} seeds", loc="right", fontsize=7, color="0.35"
                )
        drawn = (line for axes in figure.axes for line in axes.lines)
        lines = {(line.get_color(), line.get_marker()): line for line in drawn}
        if len(lines) > 1:  # below the panels, where it hides nothing
            figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=2)
            figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * len(lines) / 2)
        file = io.BytesIO()
        figure.savefig(file, format=suffix[1:], metadata=_METADATA[suffix], bbox_inches="tight")
    return file.getvalue()


def _draw(
    axes: "Axes",
    layout: _Layout,
    measures: Sequence[str],
    rows: Sequence[Row],
    swept: Sequence[object],
) -> None:
    texts = [cell_text(value) for value in swept]
    is_scale = layout.x != layout.along or all(number_in(text) is not None for text in texts)
    lines = list(itertools.product(measures, grouped(rows, layout.apart).items()))
    all_x: list[float] = []
    all_y: list[float] = []
    for number, (measure, (values, own)) in enumerate(lines):
        aside = 0.6 * ((number + 0.5) / len(lines) - 0.5)  # so that categories' bars do not overlap
        points = []
        for place, at_one in enumerate(grouped(own, [layout.along]).values()):
            xs = _drawable(at_one, layout.x) if is_scale else [place + aside]
            if xs and (ys := _drawable(at_one, measure)):
                points.append((statistics.median(xs), statistics.median(ys), min(ys), max(ys)))
        if not points:
            continue
        x, middle, low, high = zip(*sorted(points), strict=True)
        all_x += x
        all_y += [*low, *high]
        words = [
            f"{key.partition('.')[2]} {text}"
            for key, text in zip(layout.apart, values, strict=True)
        ]
        colour = _COLOURS[number % len(_COLOURS)]
        axes.plot(
            x,
            middle,
            label=_label(", ".join([measure] * (len(measures) > 1) + words) or " "),
            color=colour,
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=3.5,
            linewidth=1.2,
            linestyle=_DASHES[number // len(_MARKERS)] if is_scale else "none",
        )
        if is_scale and len(x) > 1:
            axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour, linewidth=1)
    if not all_y:
        axes.text(0.5, 0.5, "No combination gave a number.", ha="center", transform=axes.transAxes)
        return
    _scale(axes, all_x, all_y, None if is_scale else texts)


def _drawable(rows: Sequence[Row], column: str) -> list[float]:
    return [number for number in numbers_of(rows, column) if abs(number) < _LARGEST]


def _scale(axes: "Axes", x: list[float], y: list[float], categories: list[str] | None) -> None:
    axes.grid(axis="y", color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    if _is_wide(y):
        axes.set_yscale("log")
    elif min(y) >= 0:
        top = 1.06 * max(y) or 1
        axes.set_ylim(-0.03 * top if min(y) == 0 else 0, top)
    if categories:
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"}
        is_long = sum(map(len, categories)) > 40
        axes.set_xticks(range(len(categories)), map(_label, categories), **slant if is_long else {})
        axes.set_xlim(-0.5, len(categories) - 0.5)
    elif _is_wide(x):
        axes.set_xscale("log")
    elif len(ticks := sorted(set(x))) <= _MOST_TICKS and all(tick % 1 == 0 for tick in ticks):
        gaps = [later - earlier for earlier, later in itertools.pairwise(ticks)]
        if min(gaps, default=1) * 20 >= sum(gaps):
            axes.set_xticks(ticks)


def _is_wide(values: Sequence[float]) -> bool:
    return 0 < min(values) * _LOGARITHMIC_FROM <= max(values)


def _label(text: str) -> str:
    """Matplotlib reads text between dollars as a formula, and hides what begins with _."""
    shown = printable(abridged(text, _LONGEST_LABEL))
    return " " * shown.startswith("_") + shown.replace("$", r"\$")
