"""A plot's `palette`: the name of one of seaborn's, a list of colours, or a colour for each value."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import seaborn as sns
from matplotlib.colors import Colormap, ListedColormap, is_color_like, to_hex

from gemmlab.errors import UserError

FILLS = ("full", "none", "left", "top")  # of the markers, for each value of `style`

Palette = Sequence[str] | Mapping[str, str]


def colours(palette: Palette, hues: Sequence[Collection[str]]) -> list[str | None]:
    """For each value of `hue`, given by the names that it goes under. None leaves it its own colour."""
    if isinstance(palette, Mapping):
        chosen = {name: _colour(colour) for name, colour in palette.items()}
        return [next((chosen[name] for name in chosen if name in names), None) for names in hues]
    if not palette:
        return [None] * len(hues)
    found = _named(palette[0], len(hues)) if _is_a_name(palette) else list(map(_colour, palette))
    if len(set(found[: len(hues)])) < len(hues) and (len(found) < len(hues) or _is_a_name(palette)):
        raise UserError(f"it has {len(set(found))} colours, and `hue` has {len(hues)} values.")
    return list(found[: len(hues)])


def shades(palette: Palette) -> Colormap | None:
    """For a heat map, from the lowest value to the highest."""
    if isinstance(palette, Mapping):
        raise UserError("a heat map takes a name such as viridis, or a list of colours to blend.")
    if not palette:
        return None
    if _is_a_name(palette) or palette == ("gray",):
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
    return to_hex(text, keep_alpha=True)
