"""Charts as SVG. Class names go in the page's legend and never in a chart: matplotlib may lack
the fonts for them, and would read a dollar sign as the start of a formula."""

import base64
import io
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, cast

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bootstrap.report.curves import Curve, Threshold, learning_curve
from bootstrap.report.data import ReportData

INK, BLUE, GREY, RED = "#1f2937", "#2563eb", "#9ca3af", "#dc2626"
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#d55e00", "#cc79a7", "#0072b2", "#8c6d31", "#7c3aed")
_MARKERS = {"review": ("^", "#d97706"), "flag": ("o", INK), "block": ("s", RED)}
_UNIT = (-0.03, 1.03)  # from 0 to 1, with room for a marker
_STYLE: Any = ["default", "seaborn-v0_8-whitegrid", {"svg.hashsalt": "streamer"}]


class Chart(NamedTuple):
    title: str
    caption: str
    source: str | None  # a data URL, or None if the rows are too few


def class_colours(curves: Sequence[Curve]) -> dict[str, str]:
    """Empty when the classes are too many to tell apart by colour."""
    names = [curve.name for curve in curves if curve.name is not None]
    return dict(zip(names, COLOURS, strict=False)) if len(names) <= len(COLOURS) else {}


@style.context(_STYLE)
def draw_charts(data: ReportData, curves: list[Curve], thresholds: list[Threshold]) -> list[Chart]:
    caption = "Not normal against normal, with the thresholds. " if data.model.task.flags else ""
    if any(curve.name is not None for curve in curves):
        caption += "Each thin line is a class, with a dot where its verdicts stand."
    return [
        _learning_chart(data),
        _calibration_chart(data),
        Chart("Precision and recall", caption, _plot(curves, thresholds, "recall", "precision")),
        Chart("ROC", caption, _plot(curves, thresholds, "false_positive_rate", "recall")),
    ]


def _learning_chart(data: ReportData) -> Chart:
    steps, axes = learning_curve(data.trial), _axes("rows learnt", "macro-F1", xscale="log")
    rows = [step.rows for step in steps]
    axes.plot(rows, [step.training for step in steps], "o--", color=GREY, label="training")
    axes.plot(rows, [step.held_out for step in steps], "o-", color=BLUE, label="held-out")
    axes.set_xticks(rows, [f"{count:,}" for count in rows])
    axes.minorticks_off()
    caption = "While the held-out line still climbs, more labels will help."
    return Chart("Learning curve", caption, _data_url(axes) if steps else None)


def _calibration_chart(data: ReportData) -> Chart:
    scores, shares, rows = data.predictions.calibration()
    axes = _axes(
        "score", "share not normal" if data.model.task.flags else "share right", xlim=_UNIT
    )
    axes.plot([0, 1], [0, 1], "--", color=GREY, label="perfect")
    axes.plot(scores, shares, color=BLUE)
    sizes = 12 + 200 * rows / rows.max()
    axes.scatter(scores, shares, sizes, BLUE, edgecolors="w", zorder=3, clip_on=False)
    caption = "On the diagonal, a score is a true probability. Larger dots hold more rows."
    return Chart("Calibration", caption, _data_url(axes))


def _plot(curves: list[Curve], thresholds: list[Threshold], x: str, y: str) -> str | None:
    """`x` and `y` name fields of `Rates`."""
    axes = _axes(x.replace("false_positive_", "false-positive "), y, xlim=_UNIT)
    x_and_y, colours = attrgetter(x, y), class_colours(curves)
    # A straight line between two precisions would promise more than any threshold gives.
    shape = "steps-pre" if y == "precision" else "default"
    for curve in curves:
        (line,) = axes.plot(*x_and_y(curve.line), drawstyle=shape)
        if curve.name is None:
            line.set(color=INK if len(curves) > 1 else BLUE, linewidth=2, zorder=3)
            continue
        line.set(color=colours.get(curve.name, BLUE), linewidth=1.2, alpha=1.0 if colours else 0.25)
        dot = colours.get(curve.name, INK)
        axes.plot(*x_and_y(curve.verdicts), "o", color=dot, ms=5 if colours else 2.5, zorder=3)
    for threshold in thresholds:
        marker, colour = _MARKERS[threshold.action]
        label = f"{threshold.action} from {threshold.score:.2f}"
        point = x_and_y(threshold.rates)
        axes.plot(*point, marker, color=colour, ms=8, mec="w", label=label, zorder=4)
    return _data_url(axes) if curves else None


def _axes(xlabel: str, ylabel: str, **options: Any) -> Axes:
    figure = Figure((5, 3.1), layout="constrained")
    axes: Axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, ylim=(-0.03, 1.05), **options)
    return axes


def _data_url(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center")
    svg = io.BytesIO()
    cast(Figure, axes.figure).savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
