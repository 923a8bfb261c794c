"""Programming model against algorithm, for kernels that are named like `cl_tiled`: the model, then the algorithm."""

from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.patches import Patch

from gemmlab.report import tables
from gemmlab.report.experiment import Experiment, best
from gemmlab.report.figures.bars import write_numbers
from gemmlab.report.figures.canvas import RATES, Canvas, Drawing
from gemmlab.report.figures.lettering import font, line_height, wrap
from gemmlab.report.figures.scales import scale
from gemmlab.report.figures.theme import COLOURS
from gemmlab.report.wording import DOUBT_NOTE, RUNTIMES, full_shape, listing, one_line

_SLOT = 1.35  # lines of text for a bar
_GAP = 0.6  # between two algorithms
_HATCHES = ("", "////", "....", "xxxx")  # so that the models survive greyscale


def is_a_grid(experiment: Experiment) -> bool:
    """Whether several models each have the same few algorithms, and more than one runtime has run them."""
    rows = _named(experiment.rows)
    models, algorithms = rows["prefix"].nunique(), rows["algorithm"].nunique()
    is_full = rows["kernel"].nunique() == models * algorithms and (rows["algorithm"] != "").all()
    return bool(is_full and min(models, algorithms, experiment.ok["runtime"].nunique()) > 1)


def by_algorithm(canvas: Canvas) -> Drawing:
    experiment, rows = canvas.experiment, _named(canvas.experiment.headline)
    # Taken before the skipped ones go, so that a model looks the same on every machine.
    rows = rows.assign(look=pd.factorize(rows["prefix"])[0], group=pd.factorize(rows["algorithm"])[0])
    rows = best(rows[rows["status"] == "ok"], "machine", "kernel").sort_values(["group", "look"])
    rows = rows.assign(model=[_model(row.runtime, row.prefix, row.device) for row in rows.itertuples()])
    rows["y"] = _SLOT * (rows.groupby("machine").cumcount() + 0.5) + _GAP * rows["group"]
    lines = rows["y"].max() + _SLOT / 2
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
    paints: dict[int, dict[str, Any]] = {
        look: {"facecolor": colours[look % len(colours)], "hatch": _HATCHES[look % len(_HATCHES)]}
        | {"edgecolor": "white", "linewidth": 0}
        for look in rows["look"]
    }

    panels = list(rows.groupby(["machine", "shape"], sort=False))
    titles = [experiment.panel_title(*key) if len(experiment.machines) > 1 else "" for key, _ in panels]
    room = 0.3 * canvas.panel_width(len(panels))
    for ax, (_, own) in zip(canvas.panels(titles), panels, strict=True):
        for row in own.itertuples():
            ax.barh(row.y, row.rate, height=_SLOT - 0.15, **paints[row.look])
        ax.hlines(own["y"], own["rate_low"], own["rate_high"], color="black", linewidth=0.8)
        write_numbers(ax, own, experiment.unit)
        scale(ax, "x", [*rows["rate_low"], *rows["rate_high"]], bars=True)
        middles = own.groupby("algorithm", sort=False)["y"].mean()
        ax.set_yticks(
            middles, [wrap(one_line(name), room, font("ytick.labelsize")) for name in middles.index]
        )
        ax.tick_params(axis="y", length=0)
        ax.set(ylim=(lines, 0), xlabel=experiment.rate_axis, ylabel="")

    canvas.legend += [
        (listing(own["model"], "or"), Patch(**paints[look])) for look, own in rows.groupby("look")
    ]
    shapes = listing(map(full_shape, rows["shape"]))
    canvas.finish(
        lines * line_height(),
        len(experiment.machines) == 1 and f"At {shapes}.",
        rows["speedup"].notna().any() and f"Ratios are to {experiment.baseline}.",
        (rows["warning"].any() or rows["doubtful_speedup"].any()) and DOUBT_NOTE,
        tables.slow_note(rows),
    )
    return canvas.drawing(
        "models",
        rows,
        ["model", "algorithm", *RATES, "speedup"],
        f"{experiment.quantity} of {experiment.subject} at {shapes}, by algorithm and programming model.",
        bool(experiment.swept) and "Each kernel is shown at its fastest sweep point.",
        experiment.interval_note,
    )


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    parts = rows["kernel"].str.partition("_")
    return rows.assign(prefix=parts[0], algorithm=parts[2])


def _model(runtime: str, prefix: str, device: str) -> str:
    name = RUNTIMES[runtime] if runtime != "cpu" else "OpenMP" if prefix == "omp" else one_line(prefix)
    return f"{name} ({device.upper()})"
