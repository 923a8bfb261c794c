"""Matplotlib's settings."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import rcsetup, style

from gemmlab.errors import UserError

INK = "0.15"
REFERENCE: dict[str, Any] = {"color": INK, "linewidth": 0.6, "dashes": (4, 2)}  # a line to compare with

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow that vanishes on paper.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#404040"]

_DEFAULTS = {
    "font.size": 7,  # the other sizes follow it
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], "medium"),
    **dict.fromkeys(["axes.labelsize", "axes.titlesize"], "large"),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width", "grid.linewidth"], 0.5),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"], 2.5),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "font.family": "DejaVu Sans",  # comes with Matplotlib, so every machine draws the same
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.titlelocation": "left",
    "grid.color": "0.9",
    "hatch.linewidth": 0.4,
    "image.cmap": "viridis",
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.4,
    "lines.linewidth": 1,
    "lines.markeredgewidth": 0.7,
    "lines.markersize": 4.2,
    "savefig.dpi": 300,
}
# What we promise of every figure, whatever a style file says.
_FIXED = {
    "pdf.fonttype": 42,  # TrueType: publishers reject Type 3
    "savefig.bbox": "standard",  # "tight" would change the width
    "svg.fonttype": "path",
    "svg.hashsalt": "gemmlab",  # or its ids are random
    "text.hinting": "no_hinting",  # text is then as wide in every format
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}


@contextmanager
def themed(style_file: str | None) -> Iterator[None]:
    """Our settings under the user's style file, untouched by any `matplotlibrc`."""
    try:
        own = (
            mpl.rc_params_from_file(style_file, fail_on_error=True, use_default_template=False)
            if style_file
            else {}
        )
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the Matplotlib style file {style_file}: {error}.") from error
    layers: list[Any] = ["default", sns.axes_style("ticks"), _DEFAULTS, dict(own), _FIXED]
    with style.context(layers), warnings.catch_warnings(record=True) as caught:
        yield
    if any("missing from font" in str(warning.message) for warning in caught):
        print("The font lacks letters of some names. Set `font.family` in a style file.", file=sys.stderr)
    for warning in caught:
        if "missing from font" not in str(warning.message):
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
