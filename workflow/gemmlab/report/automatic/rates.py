"""Rates along an axis of shapes, of kinds of problem, or of a swept param."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gemmlab.model import format_params
from gemmlab.report.automatic.drawing import RATES, Design, at, by_shape, showing
from gemmlab.report.experiment import Experiment, best, efficiency
from gemmlab.report.figures.canvas import Canvas, Painter
from gemmlab.report.figures.lines import Across, lines
from gemmlab.report.figures.looks import DASHES
from gemmlab.report.figures.scales import scale, spread
from gemmlab.report.marks import marked
from gemmlab.report.wording import is_square, listing, one_line, short_shape

_BEST = "(best)"
_IDEAL: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 1}


def throughput(experiment: Experiment) -> Design:
    rows, paint, remarks = _over_shapes(experiment, experiment.ok, "rate")
    caption = [f"{experiment.quantity} of {experiment.subject}.", *remarks, experiment.interval_note]
    return Design("throughput", rows, paint, RATES, caption)


def speedup(experiment: Experiment) -> Design:
    rows, paint, remarks = _over_shapes(experiment, experiment.compared, "speedup")
    caption = f"Speed of {experiment.subject} relative to {experiment.baseline}, as ratios of medians."
    return Design("speedup", rows, paint, ["speedup"], [caption, *remarks])


def over_kinds(experiment: Experiment) -> Design:
    """The kernels side by side on each dtype, transpose and kind of values: their ratios, or else their rates."""
    rows, y = experiment.swept_rows.dropna(subset="rate"), "rate"
    compared = rows[rows.index.isin(experiment.compared.index)]
    if set(compared["kind"]) == set(rows["kind"]):  # or a kind that the baseline lacks would be left empty
        rows, y = compared, "speedup"
    is_swept = rows.groupby("kernel")["setting"].transform("nunique") > 1
    rows = rows.assign(x=rows["kind"].map(experiment.kinds.index), joined=False)
    rows = by_shape(
        _series(experiment, rows.assign(setting=rows["setting"].mask(is_swept, _BEST)), y), experiment
    )
    across = Across(listing(experiment.kind_axes).capitalize(), dict(enumerate(experiment.kinds)), step=1)
    caption = [
        f"{experiment.quantity} of {experiment.subject} at {at(rows)}"
        + ("." if y == "rate" else f", relative to {experiment.baseline}."),
        _best_remark(rows),
        experiment.interval_note if y == "rate" else "Ratios are of medians.",
    ]
    paint = partial(lines, across=across, level=1 if y == "speedup" else None)
    return Design("kinds", rows, paint, ["dtype", "transpose", "values", *RATES, "speedup"], caption)


def sweep(experiment: Experiment, param: str) -> Design:
    rows = by_shape(experiment.swept_rows.dropna(subset="rate"), experiment)
    places, remark = spread(experiment.swept[param], experiment.style.inches, rows["panel"].nunique())
    x = pd.Series([places.get(point.get(param)) for point in rows["point"]], rows.index, dtype=float)
    rows = _series(experiment, _without(param, rows, experiment).assign(x=x, joined=x.notna()), "rate")
    across = Across(experiment.param_axis(param), {x: one_line(str(value)) for value, x in places.items()})
    caption = [
        f"{experiment.quantity} of {experiment.subject} at {at(rows)}, against {param}.",
        remark,
        not rows["joined"].all() and f"A level line is a kernel that has no {param}.",
        _best_remark(rows),
        experiment.interval_note,
    ]
    return Design("sweep", rows, partial(lines, across=across), RATES, caption)


def over_threads(experiment: Experiment) -> pd.DataFrame:
    """The rows of those kernels that have a time at several numbers of threads."""
    rows = experiment.swept_rows.dropna(subset="rate")
    rows = rows[rows["sweeps_threads"]]
    return rows[rows.groupby(["machine", "kernel", "shape"])["threads"].transform("nunique") > 1]


def scaling(experiment: Experiment) -> Design:
    """Strong scaling: for each shape a panel of the speedup, and one of the efficiency."""
    rows = _without("threads", by_shape(over_threads(experiment), experiment), experiment)
    rows = _series(experiment, rows.assign(x=rows["threads"].astype(int), joined=True), "rate")
    rows["efficiency"] = efficiency(rows, [rows["panel"], rows["series"]])
    rows = rows.assign(scaling=rows["efficiency"] * rows["x"], percent=100 * rows["efficiency"])
    rows = _ranked(rows, "scaling")
    counts = sorted(set(rows["x"]))
    log = counts[-1] >= max(8, 2 * len(counts))  # on both axes, so that the ideal is straight

    def ideal(ax: Axes, own: pd.DataFrame) -> None:
        is_share = own["panel"].iloc[0] % 2
        ax.plot(counts, [100] * len(counts) if is_share else counts, **_IDEAL)
        values = [100, *rows["percent"]] if is_share else [*counts, *rows["scaling"]]
        scale(ax, "y", values, log=log and not is_share)

    def paint(canvas: Canvas, rows: pd.DataFrame) -> None:
        canvas.legend.append(("ideal", Line2D([], [], **_IDEAL)))
        across = Across("Threads", {count: str(count) for count in counts}, log)
        lines(canvas, rows, across, height=1.7, more=ideal)

    pair = [
        showing(rows, "scaling", "Speedup (×)").assign(panel=2 * rows["panel"]),
        showing(rows, "percent", "Efficiency (%)").assign(panel=2 * rows["panel"] + 1),
    ]
    caption = [
        f"Strong scaling of {experiment.subject} at {at(rows)}, as ratios of medians.",
        "Each line starts at the ideal, with its fewest threads. Efficiency is the speedup per thread.",
        _best_remark(rows),
    ]
    both = pd.concat(pair).sort_values("panel", kind="stable")
    return Design("scaling", both, paint, ["threads", "rate", "scaling", "efficiency"], caption)


def _without(param: str, rows: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    """With settings that leave that param out."""
    others = [name for name in experiment.swept if name != param]
    points = ({name: point[name] for name in others if name in point} for point in rows["point"])
    return rows.assign(setting=[one_line(format_params(point)) for point in points])


def _over_shapes(
    experiment: Experiment, rows: pd.DataFrame, y: str
) -> tuple[pd.DataFrame, Painter, list[str]]:
    """A series of shapes has a panel to itself. Otherwise the squares are joined, and the others follow them."""
    series, machines = experiment.series, rows["machine"].nunique()
    groups = series.shapes if series else {"": [shape for shape in experiment.shapes if is_square(shape)]}
    along = series.along if series else 0
    lined = {shape: title for title, shapes in groups.items() for shape in shapes}
    sizes, remark = spread(
        sorted({shape[along] for shape in lined}), experiment.style.inches, machines * len(groups)
    )
    step = max(1, len(sizes) / 5)
    start = len(sizes) - 1 + step if sizes else 0
    others = {shape: start + step * place for place, shape in enumerate(experiment.shapes[len(lined) :])}
    ticks = {x: str(size) for size, x in sizes.items()} | {
        x: short_shape(shape) for shape, x in others.items()
    }
    rows = rows.assign(
        x=[sizes[shape[along]] if shape in lined else others[shape] for shape in rows["shape"]],
        joined=[shape in lined and len(sizes) > 1 for shape in rows["shape"]],
    )
    rows = _series(experiment, rows, y)
    group = pd.Series([lined.get(shape, "") for shape in rows["shape"]], rows.index)
    rows = rows.assign(
        panel=group.map(list(groups).index) * machines + pd.factorize(rows["machine"])[0],
        title=(rows["machine"].map(experiment.panel_title) + ", " + group).str.strip(", "),
    )
    label = (
        experiment.operation.dimensions[along]
        if series
        else f"{experiment.shape_axis.capitalize()} (elements)"
    )
    height = 2.6 if rows["series"].nunique() > 6 else 2.1
    across, level = Across(label, ticks, step=step), 1 if y == "speedup" else None
    return rows, partial(lines, across=across, level=level, height=height), [remark, _best_remark(rows)]


def _series(experiment: Experiment, rows: pd.DataFrame, y: str) -> pd.DataFrame:
    """A kernel's sweep points share its look, but for their dashes. One with too many shows only its best."""
    crowded = rows.groupby("kernel")["setting"].transform("nunique") > len(DASHES)
    crowded |= rows["is_winner"]  # each shape has its own
    rows = rows.assign(setting=rows["setting"].mask(crowded, _BEST), place=rows["x"].fillna(-1))
    rows = best(rows, "machine", "kernel", "setting", "shape", "place")
    labels = (rows["name"] + " " + rows["setting"]).str.strip()
    dashes = labels.groupby(rows["kernel"]).transform(lambda own: pd.factorize(own)[0] % len(DASHES))
    looks = [replace(look, dashes=DASHES[each]) for look, each in zip(rows["look"], dashes, strict=True)]
    ylabel = experiment.rate_axis if y == "rate" else f"Speed relative to {experiment.baseline} (×)"
    return showing(_ranked(rows.assign(series=marked(labels, rows), look=looks), y), y, ylabel)


def _ranked(rows: pd.DataFrame, y: str) -> pd.DataFrame:
    """The legend is in the order in which the lines end."""
    return rows.assign(
        rank=-rows.sort_values(["joined", "x"], kind="stable").groupby("series")[y].transform("last")
    )


def _best_remark(rows: pd.DataFrame) -> str:
    return "“Best” is the kernel's fastest sweep point at each place." * (_BEST in set(rows["setting"]))
