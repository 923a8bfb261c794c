"""The tiles that gpu_wgmma may take, and how long each is likely to need."""

import itertools
from typing import NamedTuple

import numpy as np

from gemmlab.model import Array
from gemmlab.peak.common.epilogue import is_plain
from gemmlab.peak.common.operands import is_aligned
from gemmlab.peak.costs import overlapped
from gemmlab.peak.hopper.boxes import BOX, is_across
from gemmlab.peak.hopper.plan import TILE_M, Tiling
from gemmlab.peak.plan import Gpu, Product, ceil_div

WIDEST_NARROW = {128: 256, 256: 192}  # that the registers hold, by the wide side


class Factors(NamedTuple):
    """Times in microseconds, and rates in a microsecond, as fitted to an H100."""

    start: float = 5.29
    columns_rate: float = 436
    lines_rate: float = 1110
    store_rate: float = 174
    turning: float = 0.0246
    bytes_rate: float = 2.96e6
    cache_rate: float = 84_200
    joining: float = 0.149
    stacking: float = 0.828
    read_again: float = 0.159


FITTED = Factors()


class Choice(NamedTuple):
    """Tiles of `wide` rows by `narrow` columns, or the other way round if they are `turned`."""

    m: int
    n: int
    k: int
    multiprocessors: int
    narrow: Array
    cluster: Array
    wide: Array = TILE_M
    turned: Array = 0
    beside: Array = 1
    batches: int = 1

    @property
    def tiling(self) -> Tiling:
        """Of C's transpose, if the tiles are turned."""
        more = self.turned * (self.n - self.m)
        sizes = self.m + more, self.n - more, self.multiprocessors
        return Tiling(*sizes, self.narrow, self.cluster, self.batches, self.wide, self.beside)

    @property
    def readers(self) -> Array:
        """How often a line of B is fetched."""
        return ceil_div(
            self.m, np.where(self.turned, self.narrow * self.beside, self.wide * self.tiling.above)
        )

    def microseconds(self, f: Factors = FITTED) -> Array:
        m, n, k, _, narrow, cluster, wide, turned, beside, batches = self
        tiling, steps, columns = self.tiling, ceil_div(k, BOX), narrow * (wide // TILE_M)
        # A step waits for the tensor cores, for its lines to arrive, or for the cache that serves all the blocks.
        waves, fetched = tiling.waves, (wide / beside + narrow / tiling.above) * tiling.tiles
        own = overlapped(columns / f.columns_rate, (wide + narrow) / f.lines_rate)
        step = overlapped(own, fetched / waves / f.cache_rate)
        storing = columns / f.store_rate + turned * f.turning + (wide > TILE_M) * f.stacking
        multiplying = waves * (steps * step + storing)
        # Clusters drift apart, so those that need the same box of a large B may each take it from memory.
        reads = 1 + f.read_again * ((cluster > 1) & (self.readers > 1) & (m < n))
        moving = 2 * batches * ((m + reads * n) * k + m * n) / f.bytes_rate
        return f.start + (cluster - 1) * f.joining + overlapped(multiplying, moving)


def choices(product: Product, gpu: Gpu, height: int = 0, width: int = 0, cluster: int = 0) -> Choice:
    """A side of the tile or a `cluster` that is not 0 leaves no choice of it."""
    (m, n, k), c = product.shape, product.c
    may_turn = c.itemsize == 2 and is_aligned(c) and not (product.ends or product.is_gated)
    # The taller tiles leave no registers for what an epilogue reads.
    sizes = WIDEST_NARROW if is_plain(product) else {TILE_M: WIDEST_NARROW[TILE_M]}
    # Each size, with its columns of tiles.
    clusters = [(1, 1), (2, 1)] if product.ends or product.is_gated else [(1, 1), (2, 1), (2, 2), (4, 2)]
    tiles = []
    for turned, (wide, widest) in itertools.product(range(1 + may_turn), sizes.items()):
        # Boxes that run across the lines come only whole, and so do those of a gated B's halves.
        step = 2 * BOX if product.is_gated else BOX if is_across(product.a if turned else product.b.T) else 16
        for narrow in range(max(BOX, step), widest + 1, step):
            sides = (narrow, wide) if turned else (wide, narrow)
            if height in (0, sides[0]) and width in (0, sides[1]):
                tiles += [(narrow, size, wide, turned, x) for size, x in clusters if cluster in (0, size)]
    if product.ends:  # Groups are taken for a batch, with as many rows as each has on average.
        m = ceil_div(m, product.batches)
    fields = np.array(tiles, int).reshape(-1, 5).T
    return Choice(m, n, k, gpu.multiprocessors, *fields)._replace(batches=product.batches)
