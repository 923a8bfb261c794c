"""The ladder: a bar for each kernel at one shape, with its rate and its ratio to the baseline."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from gemmlab.report import tables
from gemmlab.report.experiment import best
from gemmlab.report.figures.canvas import RATES, Canvas, Drawing
from gemmlab.report.figures.lettering import font, line_height, width, wrap
from gemmlab.report.figures.scales import scale
from gemmlab.report.figures.theme import INK
from gemmlab.report.wording import DOUBT_NOTE, full_shape, listing

_MOST_POINTS = 4  # a kernel with more sweep points shows only its best


def ladder(canvas: Canvas) -> Drawing:
    experiment, rows = canvas.experiment, canvas.experiment.headline
    rows = rows[rows["status"] != "skipped"]
    crowded = rows.groupby(["machine", "kernel"])["setting"].transform("size") > _MOST_POINTS
    rows = best(rows.assign(bar=rows["setting"].mask(crowded, "")), "machine", "kernel", "bar")
    # Slowest first, in one order for all machines, with a kernel's sweep points together.
    rows["rung"] = rows.groupby("kernel")["rate"].transform("max")
    rows["step"] = rows.groupby(["kernel", "bar"])["rate"].transform("max")
    rows = rows.assign(panel=pd.factorize(rows["machine"])[0], place=pd.factorize(rows["kernel"])[0])
    rows = rows.sort_values(["panel", "rung", "place", "step"])

    panels = list(rows.groupby(["machine", "shape"], sort=False))
    room = 0.38 * canvas.panel_width(len(panels))
    labels = rows["label"].map(lambda label: wrap(label, room, font("ytick.labelsize")))
    # A bar's slot is as tall as its label, in lines of text.
    rows = rows.assign(slot=labels.str.count("\n") + 1.35)
    rows["y"] = rows.groupby("machine")["slot"].cumsum() - rows["slot"] / 2
    lines = rows.groupby("machine")["slot"].sum().max() + 0.2

    titles = [experiment.panel_title(*key) if len(experiment.machines) > 1 else "" for key, _ in panels]
    for ax, (_, panel) in zip(canvas.panels(titles), panels, strict=True):
        own = rows.loc[panel.index]
        _bars(canvas, ax, own)
        write_numbers(ax, own, experiment.unit)
        scale(ax, "x", [*rows["rate_low"], *rows["rate_high"]], bars=True)
        ax.set_yticks(own["y"], labels[own.index])
        ax.set(ylim=(lines, 0), xlabel=experiment.rate_axis, ylabel="")

    shapes, has_ratios = listing(map(full_shape, rows["shape"])), rows["speedup"].notna().any()
    canvas.finish(
        lines * line_height(),
        len(experiment.machines) == 1 and f"At {shapes}.",
        has_ratios and f"Ratios are to {experiment.baseline} (dashed).",
        (rows["warning"].any() or rows["doubtful_speedup"].any()) and DOUBT_NOTE,
        tables.slow_note(rows),
    )
    return canvas.drawing(
        "ladder",
        rows,
        [*RATES, "speedup"],
        f"{experiment.quantity} of {experiment.subject} at {shapes}.",
        crowded.any() and "A kernel with many sweep points is shown at its fastest.",
        experiment.interval_note,
    )


def _bars(canvas: Canvas, ax: Axes, rows: pd.DataFrame) -> None:
    rates = rows["rate"].fillna(0)
    sns.barplot(x=rates, y=rows["y"], orient="y", native_scale=True, errorbar=None, ax=ax)
    for bar, row in zip(ax.patches, rows.itertuples(), strict=True):
        bar.set(y=row.y - 0.5, height=1, facecolor=canvas.looks[row.kernel].colour, linewidth=0)
    ax.hlines(rows["y"], rows["rate_low"], rows["rate_high"], color="black", linewidth=0.8)
    ax.tick_params(axis="y", length=0)
    for rate in rates[rows["is_baseline"]]:
        ax.axvline(rate, color=INK, linewidth=0.6, dashes=(4, 2))


def write_numbers(ax: Axes, rows: pd.DataFrame, unit: str) -> None:
    """Columns to the right of the bars, where nothing can collide with them."""
    right = 0.0
    for heading, write in ((unit, tables.rate), ("Ratio", tables.speedup)):
        if any(cells := [write(row) for row in rows.itertuples()]):
            right += 6 + 72 * max(width(text, font()) for text in (heading, *cells))
            column: dict[str, Any] = {"xytext": (right, 0), "textcoords": "offset points", "ha": "right"}
            ax.annotate(heading, (1, 1), xycoords="axes fraction", va="bottom", style="italic", **column)
            for y, cell in zip(rows["y"], cells, strict=True):
                ax.annotate(cell, (1, y), xycoords=("axes fraction", "data"), va="center_baseline", **column)
