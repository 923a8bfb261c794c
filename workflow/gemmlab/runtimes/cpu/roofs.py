"""The CPU's microbenchmarks, which are in roofs.h."""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np

from gemmlab.model import WIDE_FORMATS, Precision
from gemmlab.runtimes.base import Compile, Device
from gemmlab.runtimes.rates import Benchmark, Rates, best_chain_rate, best_rate
from gemmlab.system.allowance import usable_memory

SOURCE = Path(__file__).with_name("roofs.h")
COPY_BYTES = 2**29  # with its copy, several times the largest caches


def measure(device: Device, compile: Compile) -> Rates:
    libraries = {dtype: compile(SOURCE, Precision.parse(dtype)) for dtype in WIDE_FORMATS}
    gflops = {dtype: best_chain_rate(partial(_chains, device, each)) for dtype, each in libraries.items()}
    return Rates(_copy_rate(device, libraries["int32"]), gflops, {})


def _chains(device: Device, library: ctypes.CDLL, steps: int) -> Benchmark:
    library.chains.restype = ctypes.c_int64
    call = partial(library.chains, ctypes.c_int64(steps), ctypes.create_string_buffer(8))
    return call(), device.clock(call).sample


def _copy_rate(device: Device, library: ctypes.CDLL) -> float:
    size = min(COPY_BYTES, usable_memory().bytes // 16)
    buffers = np.empty((2, size), np.uint8)
    source, target = (ctypes.c_void_p(buffer.ctypes.data) for buffer in buffers)
    for buffer in (source, target):
        library.touch(ctypes.c_int64(size), buffer)
    copies = (library.copy_by_library, library.copy_by_loop)
    calls = (partial(copy, ctypes.c_int64(size), source, target) for copy in copies)
    return max(best_rate(2 * size, device.clock(call).sample) for call in calls)
