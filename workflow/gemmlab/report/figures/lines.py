"""Rates along an axis of shapes, of kinds of problem, or of a swept param."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from gemmlab.model import format_params
from gemmlab.report.experiment import Experiment, Series, best, efficiency
from gemmlab.report.figures.canvas import RATES, Canvas, Drawing
from gemmlab.report.figures.scales import scale, spread
from gemmlab.report.figures.theme import INK
from gemmlab.report.wording import full_shape, is_square, listing, one_line, short_shape

# A kernel's sweep points share its colour and marker, and differ in these. One with more shows only its best.
_DASHES = [(1, 0), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (3, 1, 1, 1, 1, 1)]
_BEST = "(best)"
_IDEAL: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 1}
_DIVIDER: dict[str, Any] = {"color": "0.8", "linewidth": 0.5, "zorder": 0}


def throughput(canvas: Canvas) -> Drawing:
    experiment = canvas.experiment
    rows, remarks = _over_shapes(canvas, experiment.ok, "rate", experiment.rate_axis)
    return canvas.drawing(
        "throughput",
        rows,
        RATES,
        f"{experiment.quantity} of {experiment.subject}.",
        *remarks,
        experiment.interval_note,
    )


def speedup(canvas: Canvas) -> Drawing:
    experiment = canvas.experiment
    rows, remarks = _over_shapes(
        canvas, experiment.compared, "speedup", f"Speed relative to {experiment.baseline} (×)"
    )
    caption = f"Speed of {experiment.subject} relative to {experiment.baseline}, as ratios of medians."
    return canvas.drawing("speedup", rows, ["speedup"], caption, *remarks)


def over_kinds(canvas: Canvas) -> Drawing:
    """The kernels side by side on each dtype, transpose and kind of values: their ratios, or else their rates."""
    experiment, rows = canvas.experiment, canvas.experiment.swept_rows.dropna(subset="rate")
    y, y_label = "rate", experiment.rate_axis
    compared = rows[rows.index.isin(experiment.compared.index)]
    if set(compared["kind"]) == set(rows["kind"]):  # or a kind that the baseline lacks would be left empty
        rows, y, y_label = compared, "speedup", f"Speed relative to {experiment.baseline} (×)"
    is_swept = rows.groupby("kernel")["setting"].transform("nunique") > 1
    places = rows["kind"].map(experiment.kinds.index)
    rows = _series(rows.assign(x=places, joined=False, setting=rows["setting"].mask(is_swept, _BEST)))
    count = rows["series"].nunique()
    rows["x"] += min(0.18, 0.8 / count) * (rows["series"] - (count - 1) / 2)
    panels = list(rows.groupby(["machine", "shape"], sort=False))
    titles = [experiment.panel_title(*key) for key, _ in panels]
    for ax, (_, own) in zip(canvas.panels(titles), panels, strict=True):
        _draw(canvas, ax, own, y)
        for place in range(1, len(experiment.kinds)):
            ax.axvline(place - 0.5, **_DIVIDER)
        _scale_y(ax, rows, y)
        ax.set_xticks(range(len(experiment.kinds)), experiment.kinds)
        ax.set(
            xlim=(-0.5, len(experiment.kinds) - 0.5),
            xlabel=listing(experiment.kind_axes).capitalize(),
            ylabel=y_label,
        )
    _explain(canvas, rows, y, lined=False)
    shapes = listing(map(full_shape, rows["shape"]))
    canvas.finish(2.1, len(experiment.shapes) == 1 and f"At {shapes}.")
    return canvas.drawing(
        "kinds",
        rows,
        ["dtype", "transpose", "values", *RATES, "speedup"],
        f"{experiment.quantity} of {experiment.subject} at {shapes}"
        + ("." if y == "rate" else f", relative to {experiment.baseline}."),
        _best_remark(rows),
        experiment.interval_note if y == "rate" else "Ratios are of medians.",
    )


def sweep(canvas: Canvas, param: str) -> Drawing:
    experiment, values, rows = (
        canvas.experiment,
        canvas.experiment.swept[param],
        canvas.experiment.swept_rows.dropna(subset="rate"),
    )
    places, remark = spread(values, canvas.panel_width(rows.groupby(["machine", "shape"]).ngroups))
    level_x = len(values) - 0.65  # where the level line of a kernel without `param` has its marker
    rows = _series(
        rows.assign(
            x=[places.get(point.get(param), level_x) for point in rows["point"]],
            joined=[param in point for point in rows["point"]],
            setting=_settings_without(param, rows, experiment),
        )
    )
    panels = list(rows.groupby(["machine", "shape"], sort=False))
    for ax, (_, own) in zip(
        canvas.panels([experiment.panel_title(*key) for key, _ in panels]), panels, strict=True
    ):
        _draw(canvas, ax, own, "rate")
        for row in own[~own["joined"]].itertuples():
            ax.axhline(row.rate, color=canvas.looks[row.kernel].colour, dashes=_DASHES[row.dashes])
        scale(ax, "y", [*rows["rate_low"], *rows["rate_high"]])
        ax.set_xticks(list(places.values()), [one_line(str(value)) for value in values])
        ax.set(
            xlim=(-0.25, max(len(values) - 1, rows["x"].max()) + 0.25),
            xlabel=experiment.param_axis(param),
            ylabel=experiment.rate_axis,
        )
    _explain(canvas, rows, "rate", lined=True)
    shapes = listing(map(full_shape, rows["shape"]))
    canvas.finish(2.1, len(experiment.shapes) == 1 and f"At {shapes}.")
    return canvas.drawing(
        "sweep",
        rows,
        RATES,
        f"{experiment.quantity} of {experiment.subject} at {shapes}, against {param}.",
        remark,
        not rows["joined"].all() and f"A level line is a kernel that has no {param}.",
        _best_remark(rows),
        experiment.interval_note,
    )


def over_threads(experiment: Experiment) -> pd.DataFrame:
    """The rows of those kernels that have a time at several numbers of threads."""
    rows = experiment.swept_rows.dropna(subset="rate")
    rows = rows[rows["sweeps_threads"]]
    return rows[rows.groupby(["machine", "kernel", "shape"])["threads"].transform("nunique") > 1]


def scaling(canvas: Canvas) -> Drawing:
    """Strong scaling: for each shape a panel of the speedup, and one of the efficiency."""
    experiment, rows = canvas.experiment, over_threads(canvas.experiment)
    rows = _series(
        rows.assign(
            x=rows["threads"].astype(int), joined=True, setting=_settings_without("threads", rows, experiment)
        )
    )
    rows["efficiency"] = efficiency(rows, [rows[column] for column in ("machine", "shape", "series")])
    rows = rows.assign(scaling=rows["efficiency"] * rows["x"], percent=100 * rows["efficiency"])
    counts = sorted(set(rows["x"]))
    panels = list(rows.groupby(["machine", "shape"], sort=False))
    axes = canvas.panels([experiment.panel_title(*key) for key, _ in panels for _ in range(2)])
    for (_, own), first, second in zip(panels, axes[::2], axes[1::2], strict=True):
        scale(first, "y", [*counts, *rows["scaling"]], log=counts[-1] >= max(8, 2 * len(counts)))
        scale(second, "y", [0, 100, *rows["percent"]])
        for ax, y, ideal, label in (
            (first, "scaling", counts, "Speedup (×)"),
            (second, "percent", [100] * len(counts), "Efficiency (%)"),
        ):
            ax.plot(counts, ideal, **_IDEAL)
            _draw(canvas, ax, own, y)
            ax.set(xscale=first.get_yscale(), xlabel="Threads", ylabel=label)  # so that the ideal is straight
            ax.set_xticks(counts, map(str, counts))
            ax.set_xticks([], minor=True)
    canvas.explain("ideal", **_IDEAL)
    _explain(canvas, rows, "scaling", lined=True)
    shapes = listing(map(full_shape, rows["shape"]))
    canvas.finish(1.7, len(experiment.shapes) == 1 and f"At {shapes}.")
    return canvas.drawing(
        "scaling",
        rows,
        ["threads", "rate", "scaling", "efficiency"],
        f"Strong scaling of {experiment.subject} at {shapes}, as ratios of medians.",
        "Each line starts at the ideal, with its fewest threads. Efficiency is the speedup per thread.",
        _best_remark(rows),
    )


def _settings_without(param: str, rows: pd.DataFrame, experiment: Experiment) -> list[str]:
    others = [name for name in experiment.swept if name != param]
    return [
        one_line(format_params({name: point[name] for name in others if name in point}))
        for point in rows["point"]
    ]


def _over_shapes(canvas: Canvas, rows: pd.DataFrame, y: str, y_label: str) -> tuple[pd.DataFrame, list[str]]:
    """Square shapes are joined by lines. The others follow them, each with its kernels side by side."""
    experiment = canvas.experiment
    if experiment.series:
        return _along_series(canvas, rows, y, y_label, experiment.series)
    squares = [shape for shape in experiment.shapes if is_square(shape)]
    others = experiment.shapes[len(squares) :]
    sizes, remark = spread([shape[0] for shape in squares], canvas.panel_width(rows["machine"].nunique()))
    step = max(1, len(squares) / 5)
    start = len(squares) - 1 + step if squares else 0
    places = {shape: sizes[shape[0]] for shape in squares}
    places |= {shape: start + step * place for place, shape in enumerate(others)}

    joined = [is_square(shape) and len(squares) > 1 for shape in rows["shape"]]
    rows = _series(rows.assign(x=[places[shape] for shape in rows["shape"]], joined=joined))
    count = rows["series"].nunique()
    rows["x"] += ~rows["joined"] * step * min(0.18, 0.8 / count) * (rows["series"] - (count - 1) / 2)
    panels = list(rows.groupby("machine", sort=False))
    titles = [experiment.panel_title(machine) for machine, _ in panels]
    for ax, (_, own) in zip(canvas.panels(titles), panels, strict=True):
        _draw(canvas, ax, own, y)
        for shape in others if squares else others[1:]:
            ax.axvline(places[shape] - step / 2, **_DIVIDER)
        _scale_y(ax, rows, y)
        ax.set_xticks(list(places.values()), [short_shape(shape) for shape in places])
        ax.set_xlim(
            -step * (0.2 if any(joined) else 0.5), max(places.values()) + step * (0.5 if others else 0.2)
        )
        ax.set(xlabel=f"{experiment.shape_axis.capitalize()} (elements)", ylabel=y_label)
    _explain(canvas, rows, y, lined=any(joined))
    canvas.finish(2.6 if count > 6 else 2.1)
    return rows, [remark, _best_remark(rows)]


def _along_series(
    canvas: Canvas, rows: pd.DataFrame, y: str, y_label: str, series: Series
) -> tuple[pd.DataFrame, list[str]]:
    """Lines over the dimension that varies, in a panel for each combination of the others."""
    experiment, titles = canvas.experiment, list(series.shapes)
    panel_of = {shape: place for place, shapes in enumerate(series.shapes.values()) for shape in shapes}
    sizes = sorted({shape[series.along] for shape in panel_of})
    places, remark = spread(sizes, canvas.panel_width(len(titles) * rows["machine"].nunique()))
    rows = _series(
        rows.assign(
            x=[places[shape[series.along]] for shape in rows["shape"]],
            panel=[panel_of[shape] for shape in rows["shape"]],
            joined=True,
        )
    )
    panels = list(rows.sort_values("panel", kind="stable").groupby(["panel", "machine"], sort=False))
    names = [
        ", ".join(filter(None, [experiment.panel_title(machine), titles[panel]]))
        for (panel, machine), _ in panels
    ]
    for ax, (_, own) in zip(canvas.panels(names), panels, strict=True):
        _draw(canvas, ax, own, y)
        _scale_y(ax, rows, y)
        ax.set_xticks(list(places.values()), map(str, places))
        ax.set(
            xlim=(-0.2, len(sizes) - 0.8),
            xlabel=experiment.operation.dimensions[series.along],
            ylabel=y_label,
        )
    _explain(canvas, rows, y, lined=True)
    canvas.finish(1.5 if len(panels) > 2 else 2.1)
    return rows, [remark, _best_remark(rows)]


def _scale_y(ax: Axes, rows: pd.DataFrame, y: str) -> None:
    if y == "speedup":
        ax.axhline(1, color=INK, linewidth=0.6, dashes=(4, 2), zorder=1)
    scale(ax, "y", [1, *rows[y]] if y == "speedup" else [*rows["rate_low"], *rows["rate_high"]])


def _series(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows to draw, with the number of their line (`series`) and of its `dashes`."""
    crowded = rows.groupby("kernel")["setting"].transform("nunique") > len(_DASHES)
    crowded |= rows["is_winner"]  # each shape has its own
    rows = best(
        rows.assign(setting=rows["setting"].mask(crowded, _BEST)),
        "machine",
        "kernel",
        "setting",
        "shape",
        "x",
    )
    lines = rows.groupby(["kernel", "name", "setting"], sort=False).ngroup()  # runs may differ in precision
    return rows.assign(
        series=lines,
        dashes=lines.groupby(rows["kernel"]).transform(lambda own: pd.factorize(own)[0]) % len(_DASHES),
    )


def _best_remark(rows: pd.DataFrame) -> str:
    return (
        "“Best” is the kernel's fastest sweep point at each place." if _BEST in set(rows["setting"]) else ""
    )


def _draw(canvas: Canvas, ax: Axes, rows: pd.DataFrame, y: str) -> None:
    joined = rows[rows["joined"]]
    if lines := list(joined.drop_duplicates("series").itertuples()):
        palette = {line.series: canvas.looks[line.kernel].colour for line in lines}
        dashes = {line.series: _DASHES[line.dashes] for line in lines}
        sns.lineplot(
            joined[["x", y, "series"]],
            x="x",
            y=y,
            hue="series",
            style="series",
            palette=palette,
            dashes=dashes,
            estimator=None,
            legend=False,
            ax=ax,
        )
    canvas.mark(ax, rows, "x", y)


def _explain(canvas: Canvas, rows: pd.DataFrame, y: str, lined: bool) -> None:
    """The legend, in the order in which the lines end."""
    ends = rows.sort_values(["joined", "x"], kind="stable").drop_duplicates("series", keep="last")
    for end in ends.sort_values(y, ascending=False, kind="stable").itertuples():
        line = {"dashes": _DASHES[end.dashes]} if lined else {"linestyle": ""}
        canvas.explain(f"{end.name} {end.setting}".strip(), **line, **canvas.looks[end.kernel].marks)
