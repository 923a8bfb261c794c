"""float32 accuracy from the float16 tensor cores.

Tensor cores multiply float16 some fifteen times faster than the CUDA cores multiply float32. Two float16, a
high part and the low part that it leaves, hold a float32 to its last bit or so. Of their four products,
low times low is too small to matter, so three do the work of one (Ootomo and Yokota, "Recovering single
precision accuracy from Tensor Cores while surpassing the FP32 theoretical peak performance", 2022).

The first pass scales each row of A and column of B into float16's narrow range, splits it, and notes how many
of its values were too small to be held. The second multiplies, and marks each element of C that those values
could have changed, or that is not finite. The third recomputes the marked elements in float64.
"""

# /// kernel
# operation = "matmul"
# device = "gpu"
# dtypes = ["float32"]
# transposes = ["none", "a", "b", "both"]
# compute_capability = "==9.0"
# tensor_cores = true
# params = {TILE_N = 0, CLUSTER = 0}
# uses = ["_hopper.py", "_launch.py", "hopper/split_pack.cuh", "hopper/split_multiply.cuh", "hopper/split_repair.cuh"]
# ///

import cupy
from _hopper import LINE_BYTES, PIPELINE_BYTES, PIPELINE_THREADS, WARP, choose_tiling
from _launch import Launch, Passes, ceil_div, multiprocessors

from gemmlab.kernel import Array, Call, compile

SLOT_K = 64  # two bricks
PACK_CLUSTER = 8
STAGING_BYTES = 32 * 33 * 4
PATCH_ELEMENTS = 16 * 128
REPAIR_THREADS = 256


def prepare(a: Array, b: Array, c: Array, TILE_N: int, CLUSTER: int) -> Call:
    """A TILE_N (128 or 256) or CLUSTER (1 or 2) of 0 is chosen to suit the shape."""
    (m, k), n = a.shape, b.shape[1]
    tiling = choose_tiling(m, n, TILE_N, CLUSTER)
    depth = 2 * ceil_div(k, SLOT_K)
    shape = tiling.shape(k, depth)
    # A warp for each brick of a line, if the cluster has that many.
    pack_warps = next((count for count in (4, 8) if count * PACK_CLUSTER >= depth), 16)
    transposed = (not a.flags.c_contiguous) + 2 * (not b.flags.c_contiguous)

    packed = cupy.empty(tiling.lines * depth * LINE_BYTES, cupy.uint8)
    lines = cupy.empty((tiling.lines, 2), cupy.int32)
    repair_count = cupy.empty(1, cupy.int32)
    repairs = cupy.empty((tiling.padded_m * tiling.padded_n // PATCH_ELEMENTS, 2), cupy.int32)

    pack = Launch(
        compile("hopper/split_pack.cuh", PACK_WARPS=pack_warps, TRANSPOSED=transposed).get_function("pack"),
        (shape, a, b, packed, lines, repair_count),
        blocks=tiling.lines // WARP * PACK_CLUSTER,
        threads=pack_warps * WARP,
        shared_bytes=pack_warps * STAGING_BYTES,
    )
    multiply = Launch(
        compile("hopper/split_multiply.cuh", TILE_N=tiling.tile_n, CLUSTER=tiling.cluster).get_function(
            "multiply"
        ),
        (shape, packed, lines, c, repair_count, repairs),
        blocks=tiling.blocks,
        threads=PIPELINE_THREADS,
        shared_bytes=PIPELINE_BYTES,
        overlap=True,
    )
    repair = Launch(
        compile("hopper/split_repair.cuh", TRANSPOSED=transposed).get_function("repair"),
        (shape, a, b, c, repair_count, repairs),
        blocks=2 * multiprocessors(),
        threads=REPAIR_THREADS,
        overlap=True,
    )
    return Passes(pack, multiply, repair)
