"""Call a shipped GPU kernel on any memory, at the cost of its launches alone.

A `prepare` takes milliseconds and is for one set of arrays. So it is done once for a shape, on arrays at made-up
addresses, and each product then moves the launches to the real ones, as a loader relocates a program.
"""

import threading
from functools import cache, lru_cache
from typing import Any

import cupy

from gemmlab.catalog import Catalog
from gemmlab.library import routes
from gemmlab.library.context import memory_at
from gemmlab.model import Array, Precision, Problem, Shape, Transpose
from gemmlab.operations import OPERATIONS
from gemmlab.toolchains.builder import Builder

ALIGNMENT = 256  # a kernel may depend on an address up to this
REGION = 2**40  # A, B, C and the scratch memory each have one
MOST_KEPT = 512


def arrays_at(
    addresses: Shape, device: int, precision: Precision, shape: Shape, transpose: Transpose
) -> list[Array]:
    operands = Problem(OPERATIONS["matmul"], precision, shape, transpose).operands()
    return [
        cupy.ndarray(each.shape, each.format.dtype, memory_at(address, each.bytes, device), order=each.order)
        for address, each in zip(addresses, operands, strict=True)
    ]


class Replay:
    def __init__(
        self, builder: Builder, device: int, shape: Shape, transpose: Transpose, lags: Shape
    ) -> None:
        self.scratch_bytes, self._device, self._lock = 0, device, threading.Lock()
        addresses = tuple(region * REGION + lag for region, lag in enumerate(lags, 1))
        a, b, c = arrays_at(addresses, device, builder.precision, shape, transpose)
        with routes.one_at_a_time, cupy.cuda.using_allocator(self._allocate):
            call = builder.prepare((a, b, c), {}, transpose)
        self.launches: list[Any] = getattr(call, "steps", [call])

    def _allocate(self, size: int) -> Any:
        start, self.scratch_bytes = self.scratch_bytes, self.scratch_bytes + size + -size % ALIGNMENT
        return memory_at(4 * REGION + start, size, self._device)

    def enqueue(self, addresses: Shape, stream: int) -> None:
        """With the addresses of A, B, C and the scratch memory."""
        shifts = [0] + [x - x % ALIGNMENT - region * REGION for region, x in enumerate(addresses, 1)]

        def moved(address: int) -> int:
            return address + shifts[address // REGION]

        with self._lock:
            for launch in self.launches:
                launch.arguments.move(moved)
                launch.enqueue(stream)


@lru_cache(MOST_KEPT)
def replay_of(
    name: str, dtype: str, device: int, shape: Shape, transpose: Transpose, lags: Shape
) -> Replay | None:
    """None if the kernel leaves this product to one that is launched in another way."""
    replay = Replay(_builder(name, dtype, device), device, shape, transpose, lags)
    return replay if all(hasattr(launch, "enqueue") for launch in replay.launches) else None


@cache
def replayable() -> dict[str, tuple[Transpose, ...]]:
    """The kernels whose `prepare` touches no memory, with their transposes."""
    kernels = Catalog().kernels["matmul"].values()
    return {each.name: each.header.transposes for each in kernels if "_launch.py" in each.header.uses}


@cache
def _builder(name: str, dtype: str, device: int) -> Builder:
    catalog = Catalog()
    return routes.builder_of(catalog.kernels["matmul"][name], catalog, Precision.parse(dtype))
