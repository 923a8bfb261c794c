"""NVIDIA's cuBLAS, at each type's full precision: the baseline on the GPU.

It calls GEMM directly, on a handle of its own in the default math mode, so no setting of CuPy's can swap
float32 for the faster and coarser TF32. In this mode float32 runs on the CUDA cores, and float64 on tensor
cores where the GPU has them for it.

The narrow types go to cuBLASLt's first choice among the routines that keep every partial sum in float32 or
int32, or for a large int8 product to the fastest of its first eight. float8 is the exception: the tensor cores
add its products in a short accumulator, which the library empties into float32 as it goes. For the 8-bit types
it lacks some layouts and sizes, which are skipped, and it refuses unaligned pointers, which is the caveat
`alignment`.
"""

# /// kernel
# operation = "matmul"
# dtypes = [
#     "float32", "float64", "int8", "float16", "float16:float32", "bfloat16", "bfloat16:float32",
#     "float8_e4m3", "float8_e4m3:float16", "float8_e4m3:float32",
# ]
# transposes = ["none", "a", "b", "both"]
# device = "gpu"
# tensor_cores = [
#     "float64", "int8", "float16", "float16:float32", "bfloat16", "bfloat16:float32",
#     "float8_e4m3", "float8_e4m3:float16", "float8_e4m3:float32",
# ]
# sums = "float8"
# ///

from _cublas import gemm
from _cublas_lt import matmul

from gemmlab.kernel import Array, Call


def prepare(a: Array, b: Array, c: Array) -> Call:
    return gemm(a, b, c) if a.itemsize >= 4 else matmul(a, b, c)
