"""Products of integers and of float16, for which NumPy has only plain loops, by its BLAS on widened blocks."""

import itertools
import mmap
from typing import Any

import numpy as np

from gemmlab.model import Array

# The smallest size and the fewest multiply-adds at which this is clearly faster (tests/against_numpy.py).
FEWEST = {np.dtype("int8"): (8, 2**17), np.dtype("int32"): (24, 2**18), np.dtype("float16"): (8, 2**15)}
BLOCK = 1024  # along each of m, n and k
LOW_BITS = 11
# On a busy machine a BLAS may wait milliseconds for its threads, in which NumPy's loops would finish a product
# under the first size. So such a one goes in pieces under the second, for which OpenBLAS starts no threads.
FEWEST_FOR_THREADS, TOO_MANY_FOR_ONE = 2**28, 2**19
WORKING_BYTES = 2**27  # for the blocks, and for the buffers of a BLAS that ends the program if it gets none


def pays(a: Array, b: Array, out: Any) -> bool:
    """False, too, for all that NumPy would refuse."""
    if a.ndim < 2 or b.ndim < 2:
        return False
    (m, k), (depth, n), (least, fewest) = a.shape[-2:], b.shape[-2:], FEWEST[a.dtype]
    if m * n * k < fewest or min(m, n, k) < least or depth != k:
        return False
    if a.ndim > 2 < b.ndim and a.shape[:-2] != b.shape[:-2]:
        return False
    if out is None:
        return True
    has_the_type = out.dtype == a.dtype or (a.dtype, out.dtype) == (np.int8, np.int32)
    return bool(has_the_type and out.shape == shape_of_c(a, b) and out.flags.writeable)


def shape_of_c(a: Array, b: Array) -> tuple[int, ...]:
    return (*(a.shape[:-2] or b.shape[:-2]), a.shape[-2], b.shape[-1])


def multiply(a: Array, b: Array, c: Array) -> bool:
    """False if NumPy must do it after all: memory is short, or there is an overflow or the like for it to report."""
    if not has_room(WORKING_BYTES):
        return False
    product = _of_halves if a.dtype.kind == "f" else _of_integers
    rows, columns, steps = (_pieces(size, BLOCK) for size in (*c.shape[-2:], a.shape[-1]))
    reported: Any = {event: "raise" for event, handling in np.geterr().items() if handling != "ignore"}
    try:
        with np.errstate(**reported):
            for index, i, j in itertools.product(np.ndindex(c.shape[:-2]), rows, columns):
                x, y = (each[index] if each.ndim > 2 else each for each in (a, b))
                sums = product(x[i, steps[0]], y[steps[0], j])
                for step in steps[1:]:
                    sums += product(x[i, step], y[step, j])
                c[index][i, j] = sums
    except (FloatingPointError, MemoryError):
        return False
    return True


def has_room(size: int) -> bool:
    """Whether the process's limits allow that many more bytes. None of them is touched."""
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _of_halves(a: Array, b: Array) -> Array:
    sums = _in_floats(a, b, np.float32)
    if np.isnan(sums.max()):  # NumPy does not see the invalid operations of the BLAS's other threads
        raise FloatingPointError
    return sums


def _of_integers(a: Array, b: Array) -> Array:
    """Exact modulo 2^32, as floats hold every whole number up to 2^24 or 2^53."""
    largest = len(b) * _magnitude(a) * _magnitude(b)
    if largest <= 2**24:
        return _exact(a, b, np.float32)
    if largest <= 2**53:
        return _exact(a, b, np.float64)
    # A's low bits times B, and its high bits times those of B that can reach the result, both stay under 2^53.
    high = _exact(a >> LOW_BITS, b & (2 ** (32 - LOW_BITS) - 1), np.float64)
    high <<= LOW_BITS
    high += _exact(a & (2**LOW_BITS - 1), b, np.float64)
    return high


def _exact(a: Array, b: Array, dtype: type) -> Array:
    sums = _in_floats(a, b, dtype)
    return (sums if dtype is np.float32 else sums.astype(np.int64)).astype(np.int32)


def _in_floats(a: Array, b: Array, dtype: type) -> Array:
    a, b = a.astype(dtype), b.astype(dtype)
    (m, k), n = a.shape, b.shape[1]
    rows, columns, c = m, n, np.empty((m, n), dtype)
    while m * n * k < FEWEST_FOR_THREADS and rows * columns * k >= TOO_MANY_FOR_ONE:
        rows, columns = (-(-rows // 2), columns) if rows > columns else (rows, -(-columns // 2))
    for i, j in itertools.product(_pieces(m, rows), _pieces(n, columns)):
        np.matmul(a[i], b[:, j], out=c[i, j])
    return c


def _pieces(size: int, most: int) -> list[slice]:
    return [slice(start, start + most) for start in range(0, size, most)]


def _magnitude(matrix: Array) -> int:
    return 2**7 if matrix.itemsize == 1 else max(int(matrix.max()), -int(matrix.min()))
