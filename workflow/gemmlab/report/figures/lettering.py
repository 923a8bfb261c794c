"""Make text fit: measure it, wrap it, and keep tick labels apart. Lengths are in inches."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

# Where a line may break, from the best place to the worst.
_BREAKS = (r"(?<= )", r"(?<=[_×=])", r"(?<=.)")
_SLANTED_LENGTH = 0.7
_UPRIGHT_LENGTH = 1.1
_GAP = 0.04


def font(setting: Any = "font.size") -> FontProperties:
    return FontProperties(size=mpl.rcParams[setting])


def line_height() -> float:
    return 1.25 * font("ytick.labelsize").get_size_in_points() / 72


@functools.lru_cache(maxsize=4096)
def width(text: str, properties: FontProperties) -> float:
    lines = filter(None, text.split("\n"))
    points = (text_to_path.get_text_width_height_descent(line, properties, False)[0] for line in lines)
    return max(points, default=0) / 72


def wrap(text: str, room: float, properties: FontProperties) -> str:
    def fits(line: str) -> bool:
        return width(line.strip(), properties) <= room

    def pieces(text: str, breaks: tuple[str, ...]) -> Iterator[str]:
        if fits(text) or not breaks:
            yield text
        else:
            for piece in re.split(breaks[0], text):
                yield from pieces(piece, breaks[1:])

    lines = [""]
    for piece in pieces(text, _BREAKS):
        if piece and lines[-1] and not fits(lines[-1] + piece):
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def shorten_names(ax: Axes, inches: float) -> list[str]:
    """Wrap the names along the x axis that could not even stand upright. Returns them as they were."""
    names = [label.get_text() for label in ax.get_xticklabels()]
    room = max(_UPRIGHT_LENGTH, 0.7 * inches / (len(names) or 1))
    if (wrapped := [wrap(name, room, font("xtick.labelsize")) for name in names]) != names:
        ax.set_xticks(ax.get_xticks(), wrapped)
    return names


def separate_names(ax: Axes, names: list[str]) -> None:
    """Break the names along the x axis into lines if they collide, or else slant them or turn them upright."""
    if not _collide(ax.xaxis) or all(re.fullmatch(r"[-\d.,e]+", name) for name in names):
        return
    ticks, properties = ax.get_xticks(), font("xtick.labelsize")
    stacked = [re.sub(r"([ _×])", r"\1\n", name) for name in names]
    ax.set_xticks(ticks, stacked, rotation=0, ha="center", rotation_mode="default")
    if not _collide(ax.xaxis) and max(name.count("\n") for name in stacked) <= 2:
        return
    apart = (
        np.diff(ax.get_xaxis_transform().transform([(tick, 0) for tick in ticks])[:, 0]).min() / ax.figure.dpi
    )
    if apart >= 2 * line_height() and width("\n".join(names), properties) <= _SLANTED_LENGTH:
        ax.set_xticks(ticks, names, rotation=30, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(ticks, [wrap(name, _UPRIGHT_LENGTH, properties) for name in names], rotation=90)


def thin_labels(axis: Axis) -> None:
    """Blank tick labels until none collide. All get the room of the largest, so those left are regular."""
    if not _collide(axis) or axis.get_ticklabels()[0].get_rotation() % 90:  # slanted ones have room
        return
    along = "xy".index(axis.axis_name)  # type: ignore[attr-defined]
    boxes, texts = _boxes(axis), [label.get_text() for label in axis.get_ticklabels()]
    room, last = max(box.size[along] for box in boxes), None
    for index, box in enumerate(boxes):
        centre = box.get_points()[:, along].mean()
        if last is None or abs(centre - last) >= room:
            last = centre
        else:
            texts[index] = ""
    axis.set_ticks(axis.get_ticklocs(), texts)


def _boxes(axis: Axis) -> list[Bbox]:
    return [
        label.get_window_extent().padded(_GAP / 2 * axis.figure.dpi, 0) for label in axis.get_ticklabels()
    ]


def _collide(axis: Axis) -> bool:
    return any(a.overlaps(b) for a, b in itertools.pairwise(_boxes(axis)))
