"""The looks of a plot's series: `hue` gives the colour and the marker, and `style` the dashes, fill and hatch."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import seaborn as sns
from matplotlib.colors import Colormap, ListedColormap, is_color_like, to_hex

from gemmlab.errors import UserError, under
from gemmlab.paper import labels
from gemmlab.paper.plots.cells import Cells
from gemmlab.paper.rows import column_of
from gemmlab.paper.selection import plain
from gemmlab.report.figures.looks import DASHES, FILLS, HATCHES, MARKERS, Look, cycle_colours, extended
from gemmlab.report.wording import CAVEAT, SLOW

_UNMARKED = str.maketrans("", "", SLOW + CAVEAT)

# The name of one of seaborn's, colours, or a colour for each value.
Palette = Sequence[str] | Mapping[str, str]


def shared(plots: Iterable[Cells]) -> dict[str, Look]:
    """A value of `hue` has the same look in all of a paper's plots."""
    hues = [list(cells.ordered("hue").str.translate(_UNMARKED)) for cells in plots]
    named = [own for own in hues if len(own) <= len(MARKERS) and any(own)]
    return extended({}, named) | extended({}, [[""]])


def of_series(cells: Cells, usual: Mapping[str, Look]) -> tuple[list[Look], dict[str, Look]]:
    """Each cell's look, and the legend."""
    plot, hues, styles = cells.plot, cells.ordered("hue"), list(cells.ordered("style"))
    for key, count, most in (("hue", len(hues), len(MARKERS)), ("style", len(styles), len(FILLS))):
        if count > most:
            raise UserError(
                f"it has {count} values, and {most} can be told apart. Leave some out with `where`.", (key,)
            )
    looks = [usual[hue.translate(_UNMARKED)] for hue in hues]
    values = cells.table.loc[hues.index, list(map(column_of, plot.hue))].to_numpy()
    with under("palette"):
        labels.check_values(
            plot.palette if isinstance(plot.palette, dict) else (), cells.rows, plot.hue, cells.style
        )
        names = [
            {name for text in map(plain, own) for name in (text, cells.style.name(text))} for own in values
        ]
        colours = _colours(plot.palette, names, [to_hex(look.colour) for look in looks])
    is_on_the_axis = plot.kind == "bar" and {*plot.hue, *plot.style} <= {plot.x, plot.y}
    hatches = itertools.cycle([""] if is_on_the_axis or plot.style else HATCHES)  # for greyscale
    of_hue = {
        hue: replace(look, colour=colour, hatch=next(hatches))
        for hue, look, colour in zip(hues, looks, colours, strict=True)
    }

    def styled(look: Look, style: str) -> Look:
        place = styles.index(style)
        own = replace(look, dashes=DASHES[place], fill=FILLS[place], hatch=HATCHES[place])
        return own if plot.style else look

    own = [
        styled(of_hue[hue], style)
        for hue, style in zip(cells.labels("hue"), cells.labels("style"), strict=True)
    ]
    if plot.style == plot.hue:
        legend = {hue: styled(look, hue) for hue, look in of_hue.items()}
    else:
        neutral = Look("0.45", *MARKERS[0]) if plot.hue else of_hue[""]
        legend = of_hue | {style: styled(neutral, style) for style in styles}
    return own, {} if is_on_the_axis else legend


def _colours(palette: Palette, hues: Sequence[Collection[str]], usual: list[str]) -> list[str]:
    """For each value of `hue`, given by the names that it goes under."""
    if isinstance(palette, Mapping):
        chosen = [next((_colour(palette[name]) for name in palette if name in names), "") for names in hues]
        free = (each for each in map(to_hex, cycle_colours()) if each not in (*chosen, *usual))
        return [
            own or (next(free, "0.6") if other in chosen else other)
            for own, other in zip(chosen, usual, strict=True)
        ]
    if not palette:
        return usual
    found = (
        list(dict.fromkeys(_named(palette[0], len(hues))))
        if _is_a_name(palette)
        else list(map(_colour, palette))
    )
    if len(found) < len(hues):
        raise UserError(f"`hue` has {len(hues)} values, but it has colours for {len(found)}.")
    return found[: len(hues)]


def shades(palette: Palette) -> Colormap | None:
    """For a heat map, from the lowest value to the highest."""
    if isinstance(palette, Mapping):
        raise UserError("a heat map takes a name such as viridis, or a list of colours to blend.")
    if not palette:
        return None
    if _is_a_name(palette):
        return ListedColormap(_named(palette[0], 100))
    blended: Any = sns.blend_palette(
        ["white"] * (len(palette) == 1) + list(map(_colour, palette)), as_cmap=True
    )
    return blended  # type: ignore[no-any-return]


def _is_a_name(palette: Sequence[str]) -> bool:
    return len(palette) == 1 and not is_color_like(palette[0])


def _named(name: str, count: int) -> list[str]:
    try:
        return list(sns.color_palette(name, count).as_hex())
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"'{name}' is no palette or colour. Give one of seaborn's, such as colorblind, Set2 or viridis, "
            'or colours such as [black, "#0072b2"].'
        ) from None


def _colour(text: str) -> str:
    if not is_color_like(text):
        raise UserError(f"'{text}' is no colour. Write a name such as black, or \"#0072b2\" in quotes.")
    return to_hex(text)
