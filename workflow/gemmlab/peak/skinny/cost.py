"""How gpu_skinny may divide a product, and how long each way is likely to take."""

from typing import NamedTuple

import numpy as np

from gemmlab.model import Array
from gemmlab.peak.costs import clusters_at_once, overlapped, shares
from gemmlab.peak.hopper.boxes import BOX, is_across
from gemmlab.peak.plan import Gpu, Product, ceil_div, round_up

WIDEST_NARROW = {1: 256, 2: 256, 3: 192}  # that the registers hold, by the number of consumer warpgroups


class Factors(NamedTuple):
    """Times in microseconds, and rates in a microsecond, as fitted to an H100."""

    start: float = 4.83
    columns_rate: float = 967
    latency: float = 0.0911
    lines_rate: float = 1100
    cache_rate: float = 60_500
    narrow_weight: float = 0.48
    bytes_rate: float = 2.59e6
    store_rate: float = 7170
    read_again: float = 0.0646
    joining: float = 0.0804
    exchange: float = 1.27
    exchange_rate: float = 15_500
    second_pass: float = 2.63
    second_pass_rate: float = 682_000


FITTED = Factors()


class Choice(NamedTuple):
    """Tiles of `64 * groups` wide lines by `narrow` ones, each in `parts` along k, which `cluster` blocks add up.

    Whole tiles may instead share their wide lines with those `beside` them.
    """

    wide_lines: int
    narrow_lines: int
    k: int
    multiprocessors: int
    narrow_unit: int  # Boxes that run across the lines come only whole.
    groups: Array
    narrow: Array
    parts: Array = 1
    cluster: Array = 1
    batches: int = 1
    beside: Array = 1

    @property
    def jobs(self) -> Array:
        across = round_up(ceil_div(self.narrow_lines, self.narrow), self.beside)
        return ceil_div(self.wide_lines, BOX * self.groups) * across * self.parts * self.batches

    @property
    def readers(self) -> Array:
        """How often a wide line is fetched."""
        return ceil_div(self.narrow_lines, self.narrow * self.beside)

    @property
    def lines(self) -> Array:
        """Those that a block loads."""
        return BOX * self.groups + round_up(self.narrow, self.narrow_unit)

    def microseconds(self, f: Factors = FITTED) -> Array:
        area, passes = BOX * self.groups * self.narrow, self.parts // self.cluster
        waves, boxes = ceil_div(self.jobs, self.multiprocessors), ceil_div(self.k, BOX * self.parts)

        # A box waits for the tensor cores, for its lines to arrive, or for the cache that serves all the blocks.
        # However small it is, the ring has only so many in flight. Narrow lines weigh less, as many blocks ask at once.
        fetched = (BOX * self.groups / self.beside + f.narrow_weight * self.narrow) * self.jobs / waves
        own = overlapped(self.groups * self.narrow / f.columns_rate, self.lines / f.lines_rate)
        multiplying = waves * boxes * overlapped(overlapped(own, f.latency), fetched / f.cache_rate)
        # Blocks drift apart, so those that need the same wide lines may each take them from memory.
        reads = 1 + f.read_again * (self.readers > 1)
        reading = 2 * self.batches * (reads * self.wide_lines + self.narrow_lines) * self.k / f.bytes_rate

        second_pass = f.second_pass + passes * (self.wide_lines * self.narrow_lines) / f.second_pass_rate
        exchange = (self.cluster > 1) * (f.exchange + area / f.exchange_rate)
        ending = waves * area / f.store_rate + exchange + (passes > 1) * second_pass
        return f.start + (self.beside - 1) * f.joining + overlapped(multiplying, reading) + ending


def choices(
    product: Product, gpu: Gpu, wide: int = 0, narrow: int = 0, parts: int = 0, cluster: int = 0
) -> Choice:
    """A side of the tile, `parts` or `cluster` that is not 0 leaves no choice of it."""
    m, n, k = product.shape
    unit = BOX if is_across(product.b.T if m > n else product.a) else 1
    tiles = [
        (groups, width)
        for groups, widest in WIDEST_NARROW.items()
        if wide in (0, BOX * groups)
        for width in _widths(min(m, n), widest, narrow, unit)
    ]
    groups, widths = np.array(tiles, int).reshape(-1, 2).T
    whole = Choice(
        max(m, n), min(m, n), k, gpu.multiprocessors, unit, groups, widths, batches=product.batches
    )
    # It fills the GPU at most once, as its blocks do not go on to other jobs.
    boxes = ceil_div(k, BOX)
    rows, counts, sizes = shares(
        whole.jobs, np.full(len(tiles), boxes), gpu.multiprocessors, 1, parts, cluster
    )
    rows, counts, sizes = (each[counts <= boxes] for each in (rows, counts, sizes))
    found = [(rows, counts, sizes, np.ones_like(rows))]
    for beside in (2, 4) if max(parts, cluster) <= 1 else ():
        is_worthwhile = (beside - 1) * widths < min(m, n)
        fits = whole._replace(beside=beside).jobs <= beside * clusters_at_once(gpu.multiprocessors, beside)
        ones = np.ones_like(rows := np.flatnonzero(is_worthwhile & fits))
        found.append((rows, ones, ones, beside * ones))
    rows, counts, sizes, besides = np.hstack(found)
    return whole._replace(
        groups=groups[rows], narrow=widths[rows], parts=counts, cluster=sizes, beside=besides
    )


def _widths(lines: int, widest: int, given: int, unit: int) -> list[int]:
    """Of those that need as many tiles, only the least."""
    widths = [width for width in (*range(widest, 128, -16), *range(128, 0, -8)) if given in (0, width)]
    if not given:  # a tile that starts within a cache line would read twice as many
        widths = [width for width in widths if width >= lines or width % unit == 0]
    return list({ceil_div(lines, width): width for width in widths}.values())
