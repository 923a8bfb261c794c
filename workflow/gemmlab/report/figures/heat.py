"""Paint heat maps."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.patches import Patch, Rectangle

from gemmlab.report.figures.canvas import Canvas
from gemmlab.report.figures.lettering import font, line_height, width, wrap
from gemmlab.report.figures.scales import set_ticks
from gemmlab.report.wording import DOUBT

_MARKS: dict[str, dict[str, Any]] = {
    "fastest": {"fill": False, "edgecolor": "black", "linewidth": 1.4, "zorder": 3},
    "skipped": {"facecolor": "white", "edgecolor": "0.6", "hatch": "/////", "linewidth": 0},
    "failed": {"facecolor": "white", "edgecolor": "#b3261e", "hatch": "xxxxx", "linewidth": 0},
}
_SHADES = 100


def heat(
    canvas: Canvas,
    cells: pd.DataFrame,
    names: tuple[Sequence[str], Sequence[str]],
    labels: tuple[str, str, str],
    shades: Colormap | None = None,
) -> None:
    """A cell's `x` and `y` are places among the `names`. It has a `text`, and may have a `mark`."""
    # A linear scale shows the optimum better, unless it would leave most cells alike.
    known = cells["value"].dropna() if cells["value"].any() else pd.Series([1.0])
    log = known.min() > 0 and known.max() > 10 * known.median()
    norm = LogNorm(known.min(), known.max()) if log else Normalize(0, known.max())
    colours = ScalarMappable(norm, (shades or mpl.colormaps[mpl.rcParams["image.cmap"]]).resampled(_SHADES))
    panels = list(canvas.panels(cells))
    room = max(1, 0.38 * canvas.inches / canvas.grid[1])
    xs, ys = names[0], [wrap(name, room, font("ytick.labelsize")) for name in names[1]]
    for ax, own in panels:
        _paint(ax, own, colours, (len(ys), len(xs)))
        ax.set_xticks(np.arange(len(xs)) + 0.5, xs)
        ax.set_yticks(np.arange(len(ys)) + 0.5, ys, rotation=0)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        canvas.afterwards.append(partial(_write_values, ax, own, colours))

    lines = 1 + max(name.count("\n") for name in ys)
    canvas.panel_height = float(np.clip(len(ys) * line_height() * (lines + 1 + canvas.is_wide), 1, 4))
    # Numbers can be told from their neighbours, and so need not all be written.
    least = 0.025 if all(name.isdigit() for name in ys) else line_height() * lines
    canvas.least_panel_height = float(np.clip(len(ys) * least, min(len(ys), 4) * line_height(), 8))
    _colour_bar(canvas, colours, labels[2], (norm.vmin or 0, known.max(), log))
    canvas.legend += [(mark, Patch(**_MARKS[mark])) for mark in _MARKS if mark in set(cells["mark"])]
    if cells["is_doubtful"].any():
        canvas.notes.append(f"{DOUBT} A doubtful time.")


def _paint(ax: Axes, cells: pd.DataFrame, colours: ScalarMappable, size: tuple[int, int]) -> None:
    grid = np.full(size, np.nan)
    grid[cells["y"], cells["x"]] = cells["value"]
    bare = {"cbar": False, "xticklabels": False, "yticklabels": False}
    sns.heatmap(grid, cmap=colours.cmap, norm=colours.norm, vmin=0, vmax=1, linewidths=0.5, ax=ax, **bare)
    for cell in cells[cells["mark"] != ""].itertuples():
        ax.add_patch(Rectangle((cell.x, cell.y), 1, 1, clip_on=False, in_layout=False, **_MARKS[cell.mark]))
    ax.tick_params(length=0)


def _colour_bar(
    canvas: Canvas, colours: ScalarMappable, label: str, ticks: tuple[float, float, bool]
) -> None:
    """Under a column of panels that has no room beside it."""
    is_beside = canvas.is_wide or canvas.grid[1] > 1 or bool(canvas.height)
    length = canvas.panel_height if is_beside else 0.6 * canvas.inches
    side, axes = "right" if is_beside else "bottom", list(canvas.axes.values())
    bar = canvas.figure.colorbar(colours, ax=axes, location=side, pad=0.02, aspect=length / 0.08)
    axis = bar.ax.yaxis if is_beside else bar.ax.xaxis
    axis.set_label_text(label if is_beside else wrap(label, length, font("axes.labelsize")))
    set_ticks(axis, *ticks)
    for shades in bar.ax.collections:
        shades.set(rasterized=False, edgecolor="face")


def _write_values(ax: Axes, cells: pd.DataFrame, colours: ScalarMappable) -> None:
    """Write each in its cell if all of them fit, and otherwise only the marks of doubt."""
    known = list(cells.dropna(subset="value").itertuples())
    across, down = abs(np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0]) / ax.figure.dpi
    fits = down >= line_height() and all(width(cell.text, font()) < 0.92 * across for cell in known)
    for cell in (each for each in known if fits or each.is_doubtful):
        ink = "white" if sns.utils.relative_luminance(colours.to_rgba(cell.value)) < 0.2 else "black"
        text = cell.text if fits else DOUBT
        ax.text(cell.x + 0.5, cell.y + 0.5, text, ha="center", va="center_baseline", color=ink)
