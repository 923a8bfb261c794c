"""cuBLASLt, for the narrow types. CuPy has no bindings for it, so the numbers here are those of cublasLt.h."""

import ctypes
import weakref
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p, sizeof
from functools import cache, partial
from typing import Any

import cupy
from _cublas import as_column_major
from cuda import pathfinder

from gemmlab.kernel import Array, Call, Skip

TYPES = {"float32": 0, "float16": 2, "int8": 3, "int32": 10, "bfloat16": 14, "float8_e4m3fn": 28}
COMPUTE_32F, COMPUTE_32I = 68, 72
DESC_TRANSA, DESC_TRANSB = 3, 4
PREF_MAX_WORKSPACE_BYTES, PREF_REDUCTION_SCHEME_MASK, PREF_MIN_ALIGNMENT_A_BYTES = 1, 3, 5
REDUCTION_SCHEME_COMPUTE_TYPE = 2
STATUS_NOT_SUPPORTED = 15
WORKSPACE_BYTES = 32 << 20  # as NVIDIA recommends for Hopper
WIDEST_ALIGNMENT = 256
CANDIDATES, LONG_ENOUGH_TO_TIME = 8, 2**34  # multiply-adds
NEEDS = {
    "float8_e4m3fn": ". In float8 it wants compute capability 8.9, `transpose: b`, and rows aligned to 16 bytes",
    "int8": ". In int8 it wants the stored rows of A and B aligned to 4 bytes, and is fast with `transpose: b`",
}


class Heuristic(ctypes.Structure):
    _fields_ = (("algorithm", c_int64 * 8), ("workspace_bytes", c_size_t), ("rest", c_int * 6))


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublasLt").abs_path)


def checked(name: str, *arguments: Any) -> None:
    if status := getattr(library(), f"cublasLt{name}")(*arguments):
        raise RuntimeError(f"cublasLt{name} failed with status {status}")


class Object(c_void_p):
    """One of the library's opaque objects, which is destroyed with this."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self.kind = kind
        checked(f"{kind}Create", byref(self), *arguments)
        weakref.finalize(self, checked, f"{kind}Destroy", c_void_p(self.value)).atexit = False

    def set(self, attribute: int, value: Any) -> None:
        checked(f"{self.kind}SetAttribute", self, attribute, byref(value), c_size_t(sizeof(value)))


@cache
def shared_handle() -> Object:
    return Object("")


def layout(matrix: Array) -> Object:
    _, rows, columns = as_column_major(matrix)
    return Object("MatrixLayout", TYPES[matrix.dtype.name], c_int64(rows), c_int64(columns), c_int64(rows))


def preference(*matrices: Array) -> Object:
    wishes = Object("MatmulPreference")
    wishes.set(PREF_MAX_WORKSPACE_BYTES, c_size_t(WORKSPACE_BYTES))
    # Left to itself, it may share out k and round the partial sums to C's type.
    wishes.set(PREF_REDUCTION_SCHEME_MASK, c_int(REDUCTION_SCHEME_COMPUTE_TYPE))
    for attribute, matrix in enumerate(matrices, PREF_MIN_ALIGNMENT_A_BYTES):
        wishes.set(attribute, c_int(min(matrix.data.ptr & -matrix.data.ptr, WIDEST_ALIGNMENT)))
    return wishes


def matmul(a: Array, b: Array, c: Array) -> Call:
    is_integer = c.dtype.kind == "i"
    compute, sums, scalar = (COMPUTE_32I, "int32", c_int) if is_integer else (COMPUTE_32F, "float32", c_float)
    product = Object("MatmulDesc", compute, TYPES[sums])
    product.set(DESC_TRANSA, c_int(as_column_major(b)[0]))
    product.set(DESC_TRANSB, c_int(as_column_major(a)[0]))
    of_a, of_b, of_c = map(layout, (a, b, c))

    # A large int8 product is worth timing: the first choice may be far from the best, and all give the same bits.
    is_timed = is_integer and c.size * len(b) >= LONG_ENOUGH_TO_TIME
    choices, found, wishes = (Heuristic * (CANDIDATES if is_timed else 1))(), c_int(), preference(b, a, c, c)
    status = library().cublasLtMatmulAlgoGetHeuristic(
        shared_handle(), product, of_b, of_a, of_c, of_c, wishes, len(choices), choices, byref(found)
    )
    if status not in (0, STATUS_NOT_SUPPORTED):
        raise RuntimeError(f"cublasLtMatmulAlgoGetHeuristic failed with status {status}")
    if not found.value:
        raise Skip(f"cuBLAS has no routine for this product on this GPU{NEEDS.get(a.dtype.name, '')}")
    workspace = cupy.empty(max(choice.workspace_bytes for choice in choices), cupy.uint8)
    one, zero = byref(scalar(1)), byref(scalar(0))

    def call(choice: Heuristic) -> None:
        at_a, at_b, at_c, at_workspace = (c_void_p(each.data.ptr) for each in (a, b, c, workspace))
        stream = c_void_p(cupy.cuda.get_current_stream().ptr)
        checked(
            *("Matmul", shared_handle(), product, one, at_b, of_b, at_a, of_a, zero, at_c, of_c, at_c, of_c),
            *(byref(choice), at_workspace, c_size_t(workspace.size), stream),
        )

    calls = [partial(call, choice) for choice in choices[: found.value]]
    return min(calls, key=milliseconds) if is_timed else calls[0]


def milliseconds(call: Call) -> float:
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    call()  # loads the routine, and keeps the GPU busy while the others are queued
    start.record()
    for _ in range(3):
        call()
    stop.record()
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop))
