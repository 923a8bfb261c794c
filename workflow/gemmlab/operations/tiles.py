"""Work through a large matrix a tile at a time, so that it takes all cores and little memory."""

import itertools
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from gemmlab.model import Array, Order, Shape, stored
from gemmlab.system.allowance import usable_cpus

TILE_ELEMENTS = 2**19

# Taken on import: a kernel's OpenMP runtime later pins the main thread, and new threads would inherit that.
_CORES = usable_cpus()
_THREADS = min(len(_CORES), 8)

# glibc keeps freed memory up to twice the largest block that it has seen freed, if that was under 32 MiB.
# Without this one, each tile's temporaries would go back to the system, and be faulted in again for the next.
np.empty(31 << 20, np.uint8)

Tile = tuple[slice, ...]
Result = TypeVar("Result")


class Lazy:
    """An array that is computed only where a tile of it is asked for."""

    def __init__(self, compute: Callable[..., Array]) -> None:
        self._compute = compute

    def __getitem__(self, tile: Tile) -> Array:
        return self._compute(*tile)


def _spread() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, _CORES)


def takes_threads(shape: Shape) -> bool:
    return math.prod(shape) > TILE_ELEMENTS


def map_tiles(work: Callable[[Tile], Result], shape: Shape, order: Order) -> Iterator[Result]:
    """`work` on each tile, in the order of memory. Tiles are whole lines, or pieces of one."""
    sizes = stored(shape, order)
    steps = [max(1, TILE_ELEMENTS // math.prod(sizes[axis + 1 :])) for axis in range(len(sizes))]
    cuts = (
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(sizes, steps, strict=True)
    )
    tiles = [stored(tile, order) for tile in itertools.product(*cuts)]
    if len(tiles) == 1:
        yield work(tiles[0])
        return
    batch = 4 * _THREADS  # bounds the results that wait for the caller
    with ThreadPoolExecutor(_THREADS, initializer=_spread) as pool:
        for first in range(0, len(tiles), batch):
            yield from pool.map(work, tiles[first : first + batch])
