"""Kernels as points: under the machine's roofs, and by error against speed."""

import itertools
import math
from collections import ChainMap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gemmlab.model import Format
from gemmlab.records.format import Roofs
from gemmlab.report.experiment import Experiment
from gemmlab.report.figures.canvas import RATES, Canvas, Drawing
from gemmlab.report.figures.scales import scale
from gemmlab.report.figures.theme import INK
from gemmlab.report.wording import (
    NARROW_ERROR,
    ROUNDED_REFERENCE,
    error_unit,
    full_shape,
    listing,
    number,
    prefixed,
    prose,
    quantity,
)

_ROOFS = ["roof_gbytes_per_s", "roof_gflops", "roof_tensor_gflops"]
# Tensor cores build a product in a type that they lack, or are slow in, from several in a narrower one.
_BUILT_FROM = {"float64": ["int8"], "float32": ["tf32", "float16"], "int32": ["int8"]}
_LIMIT: dict[str, Any] = {"color": INK, "linewidth": 0.6, "dashes": (4, 2)}


def under_roofs(experiment: Experiment) -> pd.DataFrame:
    """The timed rows whose roofs are known, with them. No roof allows for transfers from the host."""
    precision, parts = experiment.precision, []
    ordinary = precision.sums.name  # ordinary cores widen a narrow type
    roofed = experiment.ok[(experiment.ok["scope"] == "device") & experiment.ok["has_roofs"]]
    for key, rows in roofed.groupby(["machine", "device"], sort=False):
        if (roofs := experiment.roofs.get(key)) and ordinary in roofs.gflops:
            kernels = rows.groupby("kernel", sort=False)
            of_kernel = {name: _tensor_roofs(own, precision.input, roofs) for name, own in kernels}
            tensor = [of_kernel[name] for name in rows["kernel"]]
            highest = [max(each.values(), default=math.nan) for each in tensor]
            peaks = [roofs.gbytes_per_s, roofs.gflops[ordinary], highest]
            parts.append(rows.assign(tensor_roofs=tensor, **dict(zip(_ROOFS, peaks, strict=True))))
    return pd.concat(parts) if parts else pd.DataFrame()


def _tensor_roofs(rows: pd.DataFrame, stored: Format, roofs: Roofs) -> dict[str, float]:
    """The measured roofs of the types that one kernel may use on tensor cores."""
    first, measured = rows.iloc[0], roofs.tensor_gflops
    # Libraries put float64 and the narrow types on tensor cores of their own accord.
    types = [first["declared"].factors or stored.name]
    if first["tensor_cores"] and rows["gflops"].max() > measured.get(types[0], 0):
        types += _BUILT_FROM.get(types[0], [])
    return {name: measured[name] for name in types if name in measured}


def roofline(canvas: Canvas) -> Drawing:
    experiment, rows = canvas.experiment, under_roofs(canvas.experiment)
    operation = "FLOP" if experiment.precision.input.is_float else "OP"
    rows = rows.assign(flops_per_byte=rows["flops"] / rows["bytes"])
    panels = list(rows.groupby(["machine", "device"], sort=False))
    titles = [
        prose(experiment.panel_title(machine), len(panels) > 1 and device.upper())
        for (machine, device), _ in panels
    ]
    for ax, (_, own) in zip(canvas.panels(titles), panels, strict=True):
        divisor, unit = prefixed(own[["gflops", *_ROOFS[1:]]].max(axis=None), f"G{operation}/s")
        own = own.assign(height=own["gflops"] / divisor)
        canvas.mark(ax, own, "flops_per_byte", "height")
        _roofs(ax, own, divisor, unit)
        ax.set(xlabel=f"Arithmetic intensity ({operation}/byte)", ylabel=f"Throughput ({unit})")
    _name_kernels(canvas, rows)
    left_out = experiment.ok.drop(rows.index).groupby("machine", sort=False)["name"]
    unroofed = "; ".join(
        prose(listing(names), len(experiment.machines) > 1 and f"on {machine}") for machine, names in left_out
    )
    above = rows["tensor_cores"] & rows["roof_tensor_gflops"].isna() & (rows["gflops"] > rows["roof_gflops"])
    stored = experiment.precision.input.name
    built_from = _BUILT_FROM.get(stored, [])
    canvas.finish(
        2.4,
        unroofed and f"Left out for lack of a roof: {unroofed}.",
        above.any() and f"On tensor cores, whose roof was not measured: {listing(rows['name'][above])}.",
    )
    return canvas.drawing(
        "roofline",
        rows,
        ["flops_per_byte", "gflops", *_ROOFS],
        f"Roofline of {experiment.subject}, with a point for each kernel and shape.",
        "The roofs were measured on the same machine, with a large copy and with chains of multiply-adds.",
        rows["roof_tensor_gflops"].notna().any() and "A tensor roof is the library's product in that type.",
        any(name in own for own in rows["tensor_roofs"] for name in built_from)
        and f"Tensor cores need several products in a narrower type for one in {stored}.",
        "Intensity counts each matrix once, and data that stay in a cache can pass the sloping roof.",
    )


def error(canvas: Canvas) -> Drawing:
    experiment = canvas.experiment
    rows = experiment.headline.dropna(subset=["rate", "error"])
    # A declared precision has a limit of its own, in the colour of a kernel that is held to it.
    limits: dict[str, dict[str, Any]] = {
        row.precision: _LIMIT
        | (
            {"color": canvas.looks[row.kernel].colour, "dashes": (1, 1.5), "linewidth": 1}
            if row.precision
            else {}
        )
        for row in rows.sort_values("error_limit", ascending=False).itertuples()
    }
    panels = list(rows.groupby(["machine", "shape"], sort=False))
    titles = [experiment.panel_title(*key) if len(experiment.machines) > 1 else "" for key, _ in panels]
    for ax, (_, own) in zip(canvas.panels(titles), panels, strict=True):
        canvas.mark(ax, own, "rate", "error")
        for declared, limit in own.groupby("precision")["error_limit"].max().items():
            ax.axhline(limit, **limits[declared])
        scale(ax, "x", [*rows["rate_low"], *rows["rate_high"]])
        scale(ax, "y", [1, *rows["error"], *rows["error_limit"]], log=True)
        ax.set(xlabel=experiment.rate_axis, ylabel="Largest error (u |A||B|)")
    _name_kernels(canvas, rows)
    for declared, line in limits.items():
        canvas.explain(f"limit with {declared}" if declared else "error limit", **line)
    shapes = listing(map(full_shape, rows["shape"]))
    canvas.finish(
        1.9,
        len(experiment.machines) == 1 and f"At {shapes}.",
        experiment.precision.input.name == "float64" and ROUNDED_REFERENCE,
        experiment.precision.output.is_narrow and NARROW_ERROR,
    )
    return canvas.drawing(
        "error",
        rows,
        [*RATES, "error", "error_limit"],
        f"Error against speed of {experiment.subject} at {shapes}. The error is the largest |C − R| / (u |A||B|)",
        f"of any element, with R the float64 reference and u {error_unit(experiment.precision)}.",
        experiment.precision.output.is_narrow and NARROW_ERROR,
    )


def _name_kernels(canvas: Canvas, rows: pd.DataFrame) -> None:
    for row in (
        rows.sort_values("rate", ascending=False, kind="stable")
        .drop_duplicates(["kernel", "name"])
        .itertuples()
    ):
        canvas.explain(row.name, linestyle="", **canvas.looks[row.kernel].marks)


def _roofs(ax: Axes, rows: pd.DataFrame, divisor: float, unit: str) -> None:
    """Draw the roofs, and name them at the left edge, above the slope, where no point belongs."""
    bandwidth, ordinary, _ = rows[_ROOFS].iloc[0] / divisor
    peaks = {unit: ordinary}
    for name, peak in ChainMap(*rows["tensor_roofs"]).items():
        peaks[f"{unit.replace('FLOP', 'OP') if name == 'int8' else unit} ({name} tensor)"] = peak / divisor
    highest = max(peaks.values())
    left = min(rows["flops_per_byte"].min(), ordinary / bandwidth / 40)
    scale(ax, "x", [left, rows["flops_per_byte"].max(), 3 * highest / bandwidth], log=True)
    left, right = ax.get_xlim()
    bottom, top = min(rows["height"].min(), left * bandwidth), max(highest, rows["height"].max())
    scale(ax, "y", [bottom, top * (top / bottom) ** 0.05], log=True)

    for kind, peak in peaks.items():
        ridge = peak / bandwidth
        ax.plot([left, ridge, right], [left * bandwidth, peak, peak], color=INK, linewidth=0.8)
        ax.plot([left, ridge], [peak, peak], color="0.6", linewidth=0.5, dashes=(1, 2))
        # The name of the roof above may leave no room.
        crowded = any(peak < other < peak * (top / bottom) ** 0.06 for other in peaks.values())
        offset, edge = ((3, -2), "top") if crowded else ((3, 1), "bottom")
        name = prose(number(peak), kind)
        ax.annotate(name, (left, peak), offset, textcoords="offset points", va=edge, in_layout=False)
    _name_slope(ax, rows, bandwidth, left, ordinary / bandwidth)


def _name_slope(ax: Axes, rows: pd.DataFrame, bandwidth: float, left: float, ridge: float) -> None:
    """Write the bandwidth along the longest stretch of the slope that has no point on or above it."""
    intensity = rows["flops_per_byte"]
    near = intensity[(intensity < ridge) & (rows["height"] > 0.8 * intensity * bandwidth)]
    start, end = max(itertools.pairwise([left, *sorted(near), ridge]), key=lambda ends: ends[1] / ends[0])
    middle, slope = math.sqrt(start * end), math.degrees(math.atan(bandwidth))
    along: dict[str, Any] = {"rotation": slope, "transform_rotates_text": True, "rotation_mode": "anchor"}
    name = quantity(rows["roof_gbytes_per_s"].iloc[0], "GB/s")
    ax.text(middle, 1.1 * middle * bandwidth, name, ha="center", va="bottom", in_layout=False, **along)
