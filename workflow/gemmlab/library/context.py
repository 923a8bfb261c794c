"""Work on the caller's GPU and stream, and leave the thread as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import cupy
from cuda.bindings import driver

from gemmlab.runtimes.cuda.memory import checked


@cache
def is_hopper(device: int) -> bool:
    return bool(cupy.cuda.Device(device).compute_capability == "90")


def memory_at(address: int, size: int, device: int) -> Any:
    return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, size, None, device), 0)


@contextmanager
def borrowed(device: int, stream: int) -> Iterator[None]:
    """Make the device current. Going back by `setDevice` would create a context on a GPU that had none."""
    checked(driver.cuCtxPushCurrent(_primary_context(device)))
    try:
        if stream and cupy.cuda.runtime.streamIsCapturing(stream):
            with _memory_of_the_graph(device, stream):
                yield
        else:
            yield
    finally:
        driver.cuCtxPopCurrent()


@contextmanager
def _memory_of_the_graph(device: int, stream: int) -> Iterator[None]:
    """CuPy's pool would hand our scratch memory to others, while every launch of the graph still writes to it."""

    def allocate(size: int) -> Any:
        address = cupy.cuda.runtime.mallocAsync(max(size, 1), stream)
        stack.callback(cupy.cuda.runtime.freeAsync, address, stream)
        return memory_at(address, size, device)

    with ExitStack() as stack, cupy.cuda.using_allocator(allocate):
        yield


@cache
def _primary_context(device: int) -> Any:
    """The one that both frameworks use."""
    return checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(device))))
