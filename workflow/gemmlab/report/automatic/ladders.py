"""Bars at one shape, with each rate and its ratio to the baseline: by kernel, or by algorithm and programming model."""

from dataclasses import replace
from functools import partial

import pandas as pd

from gemmlab.report.automatic.drawing import RATES, Design, at, by_shape, showing
from gemmlab.report.experiment import Experiment, best
from gemmlab.report.figures.bars import bars
from gemmlab.report.figures.canvas import Painter
from gemmlab.report.figures.looks import HATCHES, cycle_colours
from gemmlab.report.wording import RUNTIMES, listing, one_line

_MOST_POINTS = 4  # a kernel with more sweep points shows only its best


def ladder(experiment: Experiment) -> Design:
    rows = experiment.headline[experiment.headline["status"] != "skipped"]
    crowded = rows.groupby(["machine", "kernel"])["setting"].transform("size") > _MOST_POINTS
    rows = best(rows.assign(bar=rows["setting"].mask(crowded, "")), "machine", "kernel", "bar")
    # Slowest first, in one order for all machines, with a kernel's sweep points together.
    rows["rung"] = rows.groupby("kernel")["rate"].transform("max")
    rows["step"] = rows.groupby(["kernel", "bar"])["rate"].transform("max")
    rows = by_shape(rows.assign(place=pd.factorize(rows["kernel"])[0]), experiment, is_headline=True)
    rows = rows.sort_values(["panel", "rung", "place", "step"])
    rows = rows.assign(x=rows["label"], series="", reference=rows["rate"].where(rows["is_baseline"]))
    caption = [
        f"{experiment.quantity} of {experiment.subject} at {at(rows)}.",
        crowded.any() and "A kernel with many sweep points is shown at its fastest.",
        experiment.interval_note,
    ]
    remark = rows["speedup"].notna().any() and f"Ratios are to {experiment.baseline} (dashed)."
    return Design("ladder", *_bars(experiment, rows), [*RATES, "speedup"], caption, [remark])


def is_a_grid(experiment: Experiment) -> bool:
    """Whether several models each have the same few algorithms, and more than one runtime has run them."""
    rows = _named(experiment.rows)
    models, algorithms = rows["prefix"].nunique(), rows["algorithm"].nunique()
    is_full = rows["kernel"].nunique() == models * algorithms and (rows["algorithm"] != "").all()
    return bool(is_full and min(models, algorithms, experiment.ok["runtime"].nunique()) > 1)


def by_algorithm(experiment: Experiment) -> Design:
    rows, colours = by_shape(_named(experiment.headline), experiment, is_headline=True), cycle_colours()
    # Taken before the skipped ones go, so that a model looks the same on every machine.
    rows = rows.assign(place=pd.factorize(rows["prefix"])[0], group=pd.factorize(rows["algorithm"])[0])
    rows = best(rows[rows["status"] == "ok"], "machine", "kernel").sort_values(["group", "place"])
    rows["model"] = [_model(row.runtime, row.prefix, row.device) for row in rows.itertuples()]
    rows = rows.assign(
        x=rows["algorithm"].map(one_line),
        series=rows.groupby("place")["model"].transform(listing, "or"),
        look=[
            replace(
                row.look, colour=colours[row.place % len(colours)], hatch=HATCHES[row.place % len(HATCHES)]
            )
            for row in rows.itertuples()
        ],
    )
    caption = [
        f"{experiment.quantity} of {experiment.subject} at {at(rows)}, by algorithm and programming model.",
        bool(experiment.swept) and "Each kernel is shown at its fastest sweep point.",
        experiment.interval_note,
    ]
    remark = rows["speedup"].notna().any() and f"Ratios are to {experiment.baseline}."
    columns = ["model", "algorithm", *RATES, "speedup"]
    return Design("models", *_bars(experiment, rows), columns, caption, [remark])


def _bars(experiment: Experiment, rows: pd.DataFrame) -> tuple[pd.DataFrame, Painter]:
    rows = showing(rows, "rate").assign(
        text=[each.written for each in rows["rate_value"]],
        ratio=[each.written if each.have else "" for each in rows["ratio"]],
        is_doubtful=(rows["warning"] != "") | rows["doubtful_speedup"],
    )
    numbers = (experiment.unit, "text"), ("Ratio", "ratio")
    return rows, partial(bars, labels=("", experiment.rate_axis), numbers=numbers)


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """Kernels are named like `cl_tiled`: the model, then the algorithm."""
    parts = rows["kernel"].str.partition("_")
    return rows.assign(prefix=parts[0], algorithm=parts[2])


def _model(runtime: str, prefix: str, device: str) -> str:
    name = RUNTIMES[runtime] if runtime != "cpu" else "OpenMP" if prefix == "omp" else one_line(prefix)
    return f"{name} ({device.upper()})"
