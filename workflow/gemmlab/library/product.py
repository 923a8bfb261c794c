"""`gemmlab.matmul`: fit the caller's arrays to a kernel's contract, and leave the rest to their own library."""

import os
from typing import Any

import numpy as np

from gemmlab.errors import UserError
from gemmlab.library import on_gpu, routes
from gemmlab.library.frameworks import framework_of
from gemmlab.model import FORMATS, Array, Precision

_PLAIN = (np.ndarray, np.memmap)  # other subclasses have a product of their own
_SUMS = {row.dtype: Precision.parse(name).sums.dtype for name, row in FORMATS.items() if row.is_narrow}
_FLOAT8 = FORMATS["float8_e4m3"].dtype  # too narrow for a C, which stays in float32 as NumPy's does


def matmul(a: Any, b: Any, out: Any = None, kernel: str | os.PathLike[str] | None = None) -> Any:
    """The product of A and B, as `numpy.matmul` gives it, by the fastest kernel for their type and shape.

    Narrow types are summed in float32 or int32. `kernel` is the name or the file of a kernel to use instead.
    """
    arrays = (a, b) if out is None else (a, b, out)
    if not all(type(x) in _PLAIN and x.ndim == 2 for x in arrays):
        return _of_other_arrays(arrays, out, os.fspath(kernel) if kernel else None)
    (m, k), n = a.shape, b.shape[1]
    if len(b) != k or (out is not None and out.shape != (m, n)) or 0 in (m, n, k):
        return _by_numpy(a, b, out)  # which has nothing to multiply, or raises
    dtypes = a.dtype, b.dtype, a.dtype if out is None else out.dtype
    route = routes.named(os.fspath(kernel), *dtypes) if kernel else routes.fastest((m, n, k), *dtypes)
    if not route:
        return _by_numpy(a, b, out)

    a, b = _without_gaps(a), _without_gaps(b)
    transpose = routes.TRANSPOSES[not a.flags.c_contiguous, not b.flags.c_contiguous]
    if transpose not in route.transposes:
        a, b, transpose = np.ascontiguousarray(a), np.ascontiguousarray(b), "none"
    is_direct = out is not None and out.flags.carray and not any(np.may_share_memory(out, x) for x in (a, b))
    c = out if is_direct else np.empty((m, n), dtypes[2])
    route.multiply(a, b, c, transpose)
    if out is None or is_direct:
        return c
    np.copyto(out, c)
    return out


def _of_other_arrays(arrays: tuple[Any, ...], out: Any, kernel: str | None) -> Any:
    a, b = arrays[:2]
    kind: type = type(a)
    framework = framework_of(kind)
    device = framework.device(arrays) if framework else None
    if framework and device is not None and all(x.ndim == 2 for x in arrays):
        if (c := on_gpu.matmul(framework, device, a, b, out, kernel)) is not None:
            return c
    elif kernel:
        raise UserError(
            "with `kernel`, A, B and `out` must be 2-D NumPy arrays, or 2-D CuPy arrays or PyTorch tensors on one "
            "GPU, outside autograd and autocast."
        )
    if framework:
        return framework.module.matmul(a, b, out=out)
    if type(a) in _PLAIN and type(b) in _PLAIN:
        return _by_numpy(a, b, out)
    return np.matmul(a, b) if out is None else np.matmul(a, b, out=out)


def _by_numpy(a: Array, b: Array, out: Any) -> Any:
    """With the wide sums of the kernels, so that a product means the same whichever of the two takes it."""
    if a.dtype != b.dtype or a.dtype not in _SUMS:
        return np.matmul(a, b, out=out)
    c = np.matmul(a.astype(_SUMS[a.dtype]), b.astype(_SUMS[a.dtype]), out=out)
    return c.astype(a.dtype) if out is None and a.dtype != _FLOAT8 else c


def _without_gaps(matrix: Array) -> Array:
    flags = matrix.flags
    return matrix if flags.aligned and flags.forc else matrix.copy("K")
