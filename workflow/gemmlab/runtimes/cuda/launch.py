"""Launch an entry point: check its block against the device, and derive the grid."""

import math
from typing import Any

import cupy

from gemmlab.catalog import Task
from gemmlab.errors import Skip
from gemmlab.model import Call, Shape, format_shape
from gemmlab.runtimes.grid import launches


def check_block(block: Shape) -> None:
    limits = cupy.cuda.Device().attributes
    for size, limit, what in (
        (math.prod(block), limits["MaxThreadsPerBlock"], "threads per block"),
        (block[0], limits["MaxBlockDimX"], "threads along x"),
        (block[1], limits["MaxBlockDimY"], "threads along y"),
    ):
        if size > limit:
            raise Skip(f"a block of {format_shape(block)} is past the device's limit of {limit} {what}")


def launcher(function: Any, task: Task) -> Call:
    block, shared_bytes = task.sizes("block"), task.kernel.shared_bytes(task.problem, task.params)
    if math.prod(block) > function.max_threads_per_block:
        raise Skip(
            f"a block of {format_shape(block)} is past the limit of {function.max_threads_per_block} threads "
            f"that the kernel's {function.num_regs} registers a thread, or its launch bounds, allow"
        )
    limits = cupy.cuda.Device().attributes
    if (needed := function.shared_size_bytes + shared_bytes) > (
        most := limits["MaxSharedMemoryPerBlockOptin"]
    ):
        raise Skip(f"{needed} bytes of shared memory are past the device's limit of {most} per block")
    if shared_bytes > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared_bytes

    most_blocks = tuple(limits[f"MaxGridDim{axis}"] for axis in "XYZ")
    planned = list(launches(task.problem, task.arrays, task.sizes("tile"), most_blocks))

    def call() -> None:
        for grid, arguments in planned:
            function(grid, block, arguments, shared_mem=shared_bytes)

    return call
