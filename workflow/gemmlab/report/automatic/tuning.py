"""Tuning: a heat map of two swept params, and the course of a search."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gemmlab.report.automatic.drawing import RATES, Design, at, by_shape, showing
from gemmlab.report.experiment import Experiment, best
from gemmlab.report.figures.canvas import Canvas
from gemmlab.report.figures.heat import heat
from gemmlab.report.figures.lines import Across, lines
from gemmlab.report.figures.looks import DASHES
from gemmlab.report.figures.scales import scale
from gemmlab.report.figures.theme import INK
from gemmlab.report.marks import marked
from gemmlab.report.wording import full_shape, listing, one_line

_TRIAL: dict[str, Any] = {"linestyle": "", "marker": ".", "markersize": 3, "alpha": 0.5}
_UNTIMED: dict[str, Any] = {"linestyle": "", "marker": "x", "markersize": 3}


def heatmap(experiment: Experiment, across: str, down: str) -> Design:
    xs, ys, rows = experiment.swept[across], experiment.swept[down], experiment.swept_rows
    rows = rows[[across in point and down in point for point in rows["point"]]]
    rows = rows.assign(
        x=[xs.index(each[across]) for each in rows["point"]],
        y=[ys.index(each[down]) for each in rows["point"]],
    )
    panel = ["machine", "kernel", "shape"]
    cells = showing(best(rows[rows.groupby(panel)["rate"].transform("count") > 0], *panel, "x", "y"), "rate")
    cells["mark"] = cells["status"].map({"ok": "", "skipped": "skipped"}).fillna("failed")
    cells.loc[best(cells, *panel).index, "mark"] = "fastest"
    places = [
        experiment.panel_title(row.machine, row.shape) or full_shape(row.shape) for row in cells.itertuples()
    ]
    cells = cells.assign(
        panel=cells.groupby(panel, sort=False).ngroup(),
        title=marked(cells["name"], cells) + ", " + places,
        text=[each.written for each in cells["rate_value"]],
    )
    names = [one_line(str(value)) for value in xs], [one_line(str(value)) for value in ys]
    labels = experiment.param_axis(across), experiment.param_axis(down), experiment.rate_axis
    others = [
        each
        for each in experiment.swept
        if each not in (across, down) and any(each in point for point in cells["point"])
    ]
    caption = [
        f"Median {experiment.quantity.lower()} of {experiment.subject} at {at(cells)}, by {across} and {down}.",
        others and f"Each cell is the fastest over {listing(others)}.",
    ]
    return Design("heatmap", cells, partial(heat, names=names, labels=labels), ["rate", "mark"], caption)


def best_so_far(experiment: Experiment) -> Design:
    final = experiment.swept_rows.dropna(subset="rate").assign(is_best=False)
    trials = experiment.trials[experiment.trials["shape"].isin(set(experiment.swept_rows["shape"]))]
    trials = trials.sort_values("trial", kind="stable")
    searches = [trials[column] for column in ("machine", "shape", "kernel")]
    trials = trials.assign(is_best=trials["rate"] == trials["rate"].groupby(searches).cummax())
    last = int(trials["trial"].max())
    final["x"] = pd.Series(1.08 * last, final.index).where(final["is_winner"])
    final["look"] = [
        row.look if row.is_winner else replace(row.look, dashes=DASHES[1]) for row in final.itertuples()
    ]
    rows = showing(by_shape(pd.concat([final, trials]), experiment), "rate", experiment.rate_axis)
    rows = rows[rows["panel"].isin(rows["panel"][final.index])]
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=True).tick_values(0, last)

    def paint(canvas: Canvas, rows: pd.DataFrame) -> None:
        tried = rows.dropna(subset="trial")

        def steps(ax: Axes, own: pd.DataFrame) -> None:
            for _, search in tried[tried["panel"] == own["panel"].iloc[0]].groupby("kernel", sort=False):
                _draw(ax, search)
            scale(ax, "y", [*tried["rate"], *final["rate_low"], *final["rate_high"]])
            ax.set_xticks([tick for tick in ticks if 1 <= tick <= last])
            ax.set_xlim(0, 1.22 * last)

        canvas.legend.append(("a trial", Line2D([], [], color=INK, **_TRIAL)))
        if tried["rate"].isna().any():
            canvas.legend.append(("failed or skipped", Line2D([], [], color=INK, **_UNTIMED)))
        lines(canvas, rows.drop(tried.index), Across("Points tried", log=False), more=steps)

    caption = [
        f"{experiment.quantity} of {experiment.subject} at {at(final)}, as the search went on.",
        not final["is_winner"].all() and "A level line is a kernel with nothing to search.",
        experiment.interval_note,
    ]
    remark = "Steps are the best so far. The marker after them is the winner, measured again."
    return Design("search", rows, paint, ["trial", *RATES, "is_best"], caption, [remark])


def _draw(ax: Axes, trials: pd.DataFrame) -> None:
    numbers, rates, colour = trials["trial"].astype(int), trials["rate"], trials["look"].iloc[0].colour
    ax.plot(numbers, rates, color=colour, **_TRIAL)
    ax.step(numbers, rates.cummax().ffill(), where="post", color=colour)
    untimed = numbers[rates.isna()]
    ax.plot(untimed, [0.03] * len(untimed), color=colour, transform=ax.get_xaxis_transform(), **_UNTIMED)
