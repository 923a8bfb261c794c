"""How gpu_skinny may divide a product, and how long each way is likely to take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from _boxes import BOX
from _fused_plan import LARGEST_CLUSTER, clusters_at_once, overlapped
from _hopper import LINE_BYTES
from _launch import ceil_div

SHARED_BYTES = 222 * 1024  # all that a multiprocessor has, less the barriers' and room to align two rings
STAGES = 4
WIDEST_NARROW = {1: 256, 2: 256, 3: 192}  # that the registers hold, by the number of consumer warpgroups


@dataclass(frozen=True)
class Plan:
    """Tiles of `64 * groups` wide lines by `narrow` ones, each in `parts` along k, which `cluster` blocks add up."""

    wide_lines: int
    narrow_lines: int
    k: int
    narrow_is_across: bool
    multiprocessors: int
    groups: int
    narrow: int
    parts: int = 1
    cluster: int = 1

    @property
    def jobs(self) -> int:
        tiles = ceil_div(self.wide_lines, BOX * self.groups) * ceil_div(self.narrow_lines, self.narrow)
        return tiles * self.parts

    @property
    def lines(self) -> int:
        """Those that a block loads. Boxes that run across the lines come only whole."""
        unit = BOX if self.narrow_is_across else 1
        return BOX * self.groups + ceil_div(self.narrow, unit) * unit

    @property
    def depth(self) -> int:
        """The boxes of k in a slab: as many as fit, and leave each part a slab or two."""
        # With more jobs than multiprocessors, room for a second block hides the start and the end of the first.
        room = SHARED_BYTES // (2 if self.jobs > self.multiprocessors else 1)
        most = min(room // (STAGES * self.lines * LINE_BYTES), self.k // (2 * BOX * self.parts))
        return 4 if most >= 4 else 2 if most >= 2 else 1

    @property
    def shared_bytes(self) -> int:
        """For the ring, or for the tile that takes its place."""
        tile = 4 * (BOX * self.groups + 4) * (self.narrow + 4)
        return max(STAGES * self.depth * self.lines * LINE_BYTES, tile) + 1024

    def microseconds(self) -> float:
        """The factors are fitted to some 5000 timings on an H100, most of them for shapes drawn at random."""
        area, passes = BOX * self.groups * self.narrow, self.parts // self.cluster
        waves, boxes = ceil_div(self.jobs, self.multiprocessors), ceil_div(self.k, BOX * self.parts)

        multiplying = waves * boxes * (0.035 + math.hypot(area / 67_200, self.lines / 983))
        reading = 2 * (self.wide_lines + self.narrow_lines) * self.k / 2.5e6

        exchanging = 1.05 if self.cluster > 1 else 0
        second_pass = 2.57 + passes * self.wide_lines * self.narrow_lines / 619_000 if passes > 1 else 0
        return 4.97 + overlapped(multiplying, reading) + waves * area / 6970 + exchanging + second_pass


def plans(
    m: int,
    n: int,
    k: int,
    narrow_is_across: bool,
    multiprocessors: int,
    tile: tuple[int, int] = (0, 0),
    parts: int = 0,
    cluster: int = 0,
) -> Iterator[Plan]:
    """All that are worth a look. A side of the tile, `parts` or `cluster` that is not 0 leaves no choice of it."""
    for groups, widest in WIDEST_NARROW.items():
        if tile[0] not in (0, BOX * groups):
            continue
        for narrow in _widths(min(m, n), widest, tile[1], narrow_is_across):
            whole = Plan(max(m, n), min(m, n), k, narrow_is_across, multiprocessors, groups, narrow)
            for count, size in _shares(whole.jobs, ceil_div(k, BOX), multiprocessors, parts, cluster):
                yield replace(whole, parts=count, cluster=size)


def _widths(lines: int, widest: int, given: int, is_across: bool) -> list[int]:
    """Of those that need as many tiles, only the least."""
    widths = [width for width in (*range(widest, 0, -16), 8) if given in (0, width)]
    if is_across and not given:  # a tile that starts within a cache line would read twice as many
        widths = [width for width in widths if width >= lines or width % BOX == 0]
    return list({ceil_div(lines, width): width for width in widths}.values())


def _shares(
    tiles: int, boxes: int, multiprocessors: int, parts: int, cluster: int
) -> Iterator[tuple[int, int]]:
    """Parts and clusters that fill the GPU at most once, as its blocks do not go on to other jobs."""
    for size in range(1, LARGEST_CLUSTER + 1):
        if cluster not in (0, size):
            continue
        most = min(clusters_at_once(multiprocessors, size) // tiles, boxes // size)
        counts = {size, max(1, most) * size} if most or size == 1 or cluster else set()
        for count in [parts] if parts else sorted(counts):
            if 0 < count <= boxes and count % size == 0:
                yield count, size
