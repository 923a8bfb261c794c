"""Launch an entry point: check its work-group against the device, and derive the range."""

import math
from typing import Any

import numpy as np
import pyopencl as cl

from gemmlab.catalog import Task
from gemmlab.errors import BuildError, Skip
from gemmlab.model import Call, Shape, format_shape
from gemmlab.runtimes.grid import launches
from gemmlab.runtimes.opencl import queues

_REFUSALS = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.OUT_OF_RESOURCES)


def check_block(block: Shape) -> None:
    device = queues.current().device
    for size, limit, what in (
        (math.prod(block), device.max_work_group_size, "work-items per group"),
        (block[0], device.max_work_item_sizes[0], "work-items along x"),
        (block[1], device.max_work_item_sizes[1], "work-items along y"),
    ):
        if size > limit:
            raise Skip(f"a block of {format_shape(block)} is past the device's limit of {limit} {what}")


def launcher(program: Any, task: Task) -> Call:
    problem, arrays, block = task.problem, task.arrays, task.sizes("block")
    queue, kernel, info = (
        queues.current(),
        cl.Kernel(program, problem.operation.name),
        cl.kernel_work_group_info,
    )
    needed, most = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, queue.device), queue.device.local_mem_size
    # NVIDIA's driver counts a few bytes of its own, which the limit does not hold for.
    if needed - needed % 16 > most:
        raise Skip(f"{needed} bytes of local memory are past the device's limit of {most} per group")
    if any(array.offset for array in arrays):
        raise BuildError("an OpenCL kernel needs arrays that start where their buffers do")

    ((grid, arguments),) = launches(problem, arrays, task.sizes("tile"), most=(2**31,) * 3)
    kernel.set_args(*(x if isinstance(x, np.generic) else x.data for x in arguments))
    group = (*block, 1)[: len(grid)]
    items = tuple(map(int.__mul__, grid, group))
    advised = kernel.get_work_group_info(info.WORK_GROUP_SIZE, queue.device)

    def call(_kept_alive: object = arrays) -> None:
        try:
            cl.enqueue_nd_range_kernel(queue, kernel, items, group)
        except cl.Error as error:
            # Only a launch can tell: NVIDIA's driver gives a limit of 256 for a kernel that runs with 1024.
            if error.code in _REFUSALS and math.prod(block) > advised:
                raise Skip(
                    f"a block of {format_shape(block)} is past the driver's limit of {advised} for this kernel"
                ) from None
            raise

    return call
