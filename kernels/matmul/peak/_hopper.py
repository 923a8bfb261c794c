"""The host's side of packing.cuh and pipeline.cuh: tiling and padding."""

from dataclasses import dataclass

import numpy as np
from _launch import ceil_div, multiprocessors

from gemmlab.kernel import Array

TILE_M = 128
LINE_BYTES = 128
WARP = 32
PIPELINE_THREADS = 3 * 128
PIPELINE_BYTES = 7 * 32768 + 2048  # the ring, its barriers, and room to align it


@dataclass(frozen=True)
class Tiling:
    """An m x n matrix C, padded to whole clusters of tiles, each of which is computed for `planes` products."""

    m: int
    n: int
    tile_n: int
    cluster: int
    planes: int = 1

    @property
    def padded_m(self) -> int:
        return ceil_div(self.m, self.cluster * TILE_M) * self.cluster * TILE_M

    @property
    def padded_n(self) -> int:
        return ceil_div(self.n, self.tile_n) * self.tile_n

    @property
    def lines(self) -> int:
        return self.padded_m + self.padded_n

    @property
    def tiles(self) -> int:
        return self.padded_m // TILE_M * (self.padded_n // self.tile_n) * self.planes

    @property
    def blocks(self) -> int:
        return min(self.tiles, multiprocessors() // self.cluster * self.cluster)

    def cost(self) -> float:
        """Relative time: a last wave of few tiles takes as long as a full one, and loads add a little."""
        lines_loaded = TILE_M + self.tile_n / self.cluster
        return ceil_div(self.tiles, self.blocks) * (self.tile_n + lines_loaded / 8)

    def shape(self, k: int, depth: int) -> Array:
        """The kernels' `Shape` argument."""
        return np.array([self.m, self.n, k, self.padded_m, self.padded_n, depth], np.int32)


def choose_tiling(m: int, n: int, tile_n: int, cluster: int, planes: int = 1) -> Tiling:
    """The cheapest tiling. A `tile_n` or `cluster` of 0 leaves that choice open."""
    widths = [tile_n] if tile_n else [128, 256]
    clusters = [cluster] if cluster else [1, 2]
    tilings = (Tiling(m, n, width, size, planes) for width in widths for size in clusters)
    return min(tilings, key=Tiling.cost)
