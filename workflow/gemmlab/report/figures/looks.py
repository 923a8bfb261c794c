"""The colour, marker, dashes and hatch of each series."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl

from gemmlab.report.figures.theme import COLOURS

FILLS = ("full", "none", "left", "top")
# The marker alone identifies a kernel, so that a figure survives greyscale.
MARKERS = [(shape, fill) for fill in FILLS for shape in "os^Dv*P<>pXd"]
DASHES = [(1, 0), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (3, 1, 1, 1, 1, 1)]
HATCHES = ["", "////", "....", "xxxx", "\\\\\\\\", "----", "++++"]

# The shipped kernels, in their usual company. Taking their looks from here, and not from a run, keeps those the
# same in every report. A kernel that is not listed gets its look from the report that it is in.
SHIPPED = [
    ["gpu_cublas", "gpu_split", "gpu_warptiled", "gpu_registers", "gpu_thin", "gpu_tiled", "gpu_naive"],
    ["cpu_numpy", "omp_packed"],
    ["gpu_cupy", "gpu_limbs", "gpu_registers", "gpu_tiled", "cpu_numpy", "omp_packed"],
    ["gpu_cupy", "gpu_vectorized", "gpu_naive", "cpu_numpy", "omp_naive", "cpu_naive"],
    ["cpu_numpy", "omp_packed", "omp_naive", "cpu_naive", "omp_transposed", "cpu_transposed"],
    ["stream_serial", "stream_split", "stream_pipelined", "stream_buffered"],
    ["gpu_cublas", "gpu_naive", "gpu_tiled", "gpu_padded", "gpu_tiled_transposed"],
    ["gpu_cublas", "gpu_naive", "gpu_tiled", "gpu_uncoalesced", "gpu_transposed"],
    ["gpu_cublas", "gpu_cublas_tf32", "gpu_split", "gpu_warptiled", "gpu_registers"],
    ["gpu_cublas", "gpu_mma", "gpu_wgmma"],
    ["gpu_cublas", "gpu_residues", "gpu_registers"],
    ["gpu_cublas", "gpu_auto", "gpu_split", "gpu_warptiled", "gpu_registers", "gpu_thin"],
    ["gpu_cublas", "gpu_auto", "gpu_split", "gpu_thin", "gpu_fused", "gpu_direct"],
    ["cpu_numpy", "omp_packed", "cpu_mkl"],
    ["cl_clblast", "cl_registers", "cl_tiled", "cl_naive", "cl_transposed"],
    ["sycl_tiled", "sycl_naive", "sycl_transposed"],
    ["cpu_numpy", "omp_packed", "omp_naive", "cpu_naive", "omp_transposed", "cpu_transposed", "omp_tiled"],
    ["gpu_cublas", "gpu_auto", "gpu_mma", "gpu_wgmma", "gpu_skinny"],
    ["gpu_cublas", "gpu_auto", "gpu_thin", "gpu_fused", "gpu_direct", "gpu_shallow"],
]


@dataclass(frozen=True)
class Look:
    colour: Any
    marker: str
    fill: str
    dashes: tuple[float, ...] = DASHES[0]
    hatch: str = ""

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "dashes": self.dashes}

    @property
    def patch(self) -> dict[str, Any]:
        return {"facecolor": self.colour, "hatch": self.hatch, "edgecolor": "white", "linewidth": 0}

    @property
    def marks(self) -> dict[str, Any]:
        """The arguments with which `plot` draws it."""
        size = mpl.rcParams["lines.markersize"] * {"*": 1.5, "D": 0.85, "s": 0.9, "o": 1}.get(
            self.marker, 1.15
        )
        face = {"markerfacecolor": "white"} if self.fill == "none" else {"fillstyle": self.fill}
        return {
            "color": self.colour,
            "marker": self.marker,
            "markersize": size,
            "markerfacecoloralt": "white",
        } | face


def cycle_colours() -> list[Any]:
    return list(mpl.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS))


def assign_looks(experiments: Sequence[Sequence[str]]) -> dict[str, Look]:
    """A look for each kernel of a report, given the kernels of each of its experiments."""
    present = set(itertools.chain.from_iterable(experiments))
    shipped = {kernel: look for kernel, look in extended({}, SHIPPED).items() if kernel in present}
    return extended(shipped, experiments)


def extended(known: dict[str, Look], experiments: Sequence[Sequence[str]]) -> dict[str, Look]:
    """Each further kernel gets a marker of its own, and the colour that its neighbours use least."""
    colours = cycle_colours()
    looks, taken = dict(known), {(look.marker, look.fill) for look in known.values()}
    markers = itertools.cycle(marker for marker in MARKERS if marker not in taken)
    for kernel in itertools.chain.from_iterable(experiments):
        if kernel in looks:
            continue
        clashes = dict.fromkeys(colours, 0.0)
        for neighbours in (each for each in experiments if kernel in each):
            for colour, count in Counter(looks[each].colour for each in neighbours if each in looks).items():
                clashes[colour] += count / len(neighbours) ** 2  # a clash among few stands out more
        looks[kernel] = Look(min(colours, key=clashes.__getitem__), *next(markers))
    return looks
