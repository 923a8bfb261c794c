"""NumPy's matmul for one group after another: the library baseline for a grouped product on the CPU.

`ends` is read in each call, as it may change. int32 runs plain loops, and narrow types are widened within the call.
"""

# /// kernel
# operation = "grouped"
# dtypes = [
#     "float32", "float64", "int32", "int8", "float16", "float16:float32", "bfloat16", "bfloat16:float32",
#     "float8_e4m3", "float8_e4m3:float16", "float8_e4m3:float32",
# ]
# transposes = ["none", "a", "b", "both"]
# device = "cpu"
# ///

import itertools

import numpy as np

from gemmlab.kernel import Array, Call


def prepare(a: Array, b: Array, ends: Array, c: Array) -> Call:
    def call() -> None:
        for group, (start, end) in enumerate(itertools.pairwise([0, *ends.tolist()])):
            if start < end:
                multiply(a[start:end], b[group], c[start:end])

    return call


def multiply(a: Array, b: Array, c: Array) -> None:
    if a.itemsize >= 4:
        np.matmul(a, b, out=c)
    elif a.dtype == np.int8:
        c[...] = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)  # so that it wraps around
    else:
        c[...] = a.astype(np.float32) @ b.astype(np.float32)
