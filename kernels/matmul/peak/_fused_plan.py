"""How gpu_fused may divide a product, and how long each way is likely to take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from _launch import ceil_div

LARGEST_CLUSTER = 8
WIDEST_NARROW = {1: 128, 2: 128, 3: 64}  # that the registers hold, by the number of consumer warpgroups


@dataclass(frozen=True)
class Plan:
    """Tiles of `64 * groups` wide lines by `narrow` ones, each in `parts` along k, which `cluster` blocks add up."""

    m: int
    n: int
    k: int
    multiprocessors: int
    wide_is_a: bool
    groups: int
    narrow: int
    parts: int = 1
    cluster: int = 1
    depth: int = 32

    @property
    def tile(self) -> tuple[int, int]:
        wide = 64 * self.groups
        return (wide, self.narrow) if self.wide_is_a else (self.narrow, wide)

    @property
    def jobs(self) -> int:
        height, width = self.tile
        return ceil_div(self.m, height) * ceil_div(self.n, width) * self.parts

    @property
    def persistent(self) -> bool:
        return self.cluster == 1 and self.jobs > self.multiprocessors

    def microseconds(self) -> float:
        """The factors are fitted to some 3900 timings on an H200, of plans for shapes drawn at random."""
        wide, bricks = 64 * self.groups, self.depth / 32
        area, passes = wide * self.narrow, self.parts // self.cluster
        waves, slabs = ceil_div(self.jobs, self.multiprocessors), ceil_div(self.k, self.depth * self.parts)

        slab = 0.173 + bricks * (wide / 512 + self.narrow / 440 + area / 47_000)
        multiplying = waves * slabs * slab + (waves - 1) * (0.75 + area / 11_300)
        short_reads = 1.14 if self.wide_is_a and self.depth == 32 else 1
        reading = 4 * (self.m + self.n) * self.k / 2.78e6 * short_reads

        starting, storing = 4.24 + bricks * (wide + self.narrow) / 300, area / 6060
        exchanging = 0.2 + 0.089 * self.cluster + area / 26_000 if self.cluster > 1 else 0
        second_pass = 2.6 + passes * self.m * self.n / 526_000 if passes > 1 else 0
        return starting + overlapped(multiplying, reading) + exchanging + storing + second_pass


def overlapped(one: float, other: float) -> float:
    """The time of two things that overlap, but not perfectly."""
    return float((one**4 + other**4) ** 0.25)


def clusters_at_once(multiprocessors: int, size: int) -> int:
    """A cluster of over two must lie within a group of some 16 multiprocessors, and a few are in no group."""
    if size <= 2:
        return multiprocessors // size
    groups, rest = divmod(multiprocessors * 10 // 11, 16)
    return groups * (16 // size) + rest // size


def plans(
    m: int,
    n: int,
    k: int,
    multiprocessors: int,
    tile: tuple[int, int] = (0, 0),
    parts: int = 0,
    cluster: int = 0,
) -> Iterator[Plan]:
    """All that are worth a look. A side of the tile, `parts` or `cluster` that is not 0 leaves no choice of it."""
    for wide_is_a, (groups, widest) in product((True, False), WIDEST_NARROW.items()):
        wide, narrow = tile if wide_is_a else tile[::-1]
        if wide not in (0, 64 * groups):
            continue
        for width in _widths(n if wide_is_a else m, widest, narrow):
            whole = Plan(m, n, k, multiprocessors, wide_is_a, groups, width)
            # Registers and shared memory hold deeper slabs only for the smaller tiles.
            for depth in (32, 64) if groups <= 2 and width <= 64 else (32,):
                for count, size in _shares(whole.jobs, ceil_div(k, depth), multiprocessors, parts, cluster):
                    yield replace(whole, parts=count, cluster=size, depth=depth)


def _widths(lines: int, widest: int, given: int) -> list[int]:
    """Of those that need as many tiles, only the least."""
    widths = [width for width in range(widest, 0, -8) if given in (0, width)]
    return list({ceil_div(lines, width): width for width in widths}.values())


def _shares(
    tiles: int, slabs: int, multiprocessors: int, parts: int, cluster: int
) -> Iterator[tuple[int, int]]:
    """Parts and clusters that fill the GPU: once in clusters, or up to a few times over in single blocks."""
    for size in range(1, LARGEST_CLUSTER + 1):
        if cluster not in (0, size):
            continue
        if parts:
            counts = {parts}
        elif size == 1:
            counts = {max(1, min(slabs, waves * multiprocessors // tiles)) for waves in range(5)}
        else:
            most = min(clusters_at_once(multiprocessors, size) // tiles, slabs // size)
            counts = {size, most * size} if most or cluster else set()
        yield from ((count, size) for count in sorted(counts) if count > 0 and count % size == 0)
