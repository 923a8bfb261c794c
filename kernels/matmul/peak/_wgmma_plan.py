"""The tiles that gpu_wgmma may take, and how long each is likely to need."""

import math
from collections.abc import Iterator

from _boxes import BOX
from _fused_plan import overlapped
from _hopper import TILE_M, Tiling
from _launch import ceil_div


def tilings(m: int, n: int, b_is_across: bool) -> Iterator[Tiling]:
    """Boxes that run across B's columns come only whole."""
    for width in range(BOX, 257, BOX if b_is_across else 16):
        yield from (Tiling(m, n, width, cluster) for cluster in (1, 2))


def microseconds(tiling: Tiling, k: int) -> float:
    """The factors are fitted to some 3900 timings on an H100, most of them for shapes drawn at random."""
    m, n, width = tiling.m, tiling.n, tiling.tile_n
    step = math.hypot(width / 460, (TILE_M + width / tiling.cluster) / 912)  # to multiply, and to load
    multiplying = ceil_div(tiling.tiles, tiling.blocks) * (ceil_div(k, BOX) * step + width / 172)
    moving = 2 * ((m + n) * k + m * n) / 2.55e6
    return 5.68 + overlapped(multiplying, moving)
