"""The launches of gpu_promoted."""

from gemmlab.model import Params
from gemmlab.peak.common.epilogue import epilogue
from gemmlab.peak.common.operands import is_aligned, stack
from gemmlab.peak.costs import fastest
from gemmlab.peak.hopper.boxes import FEW_READERS, STAGED_ROWS, along_k, tensor_map
from gemmlab.peak.hopper.plan import LINE_BYTES, PIPELINE_BYTES, PIPELINE_THREADS, TILE_M
from gemmlab.peak.plan import Gpu, Launch, Plan, Product, ceil_div
from gemmlab.peak.promoted.cost import Choice, choices

RULES = "TILE_N must be 128, 192 or 256, and CLUSTER 1 or 2"


def plan(product: Product, gpu: Gpu, TILE_N: int = 0, CLUSTER: int = 0) -> Plan:
    choice, _ = fastest(choices(product, gpu, TILE_N, CLUSTER), RULES)
    return follow(product, gpu, choice)


def follow(product: Product, gpu: Gpu, choice: Choice) -> Plan:
    (m, n, k), c, tiling = product.shape, stack(product.c), choice.tiling
    (a, copy_a), (b, copy_b) = along_k(product.a), along_k(product.b.T)
    batches = 2 if tiling.tile_n == 256 else 1
    macros: Params = {
        "MMA_COLUMNS": tiling.tile_n // batches,
        "BATCHES": batches,
        "CLUSTER": tiling.cluster,
        "SCALING": product.scales.upper(),
        "B_ONCE": m <= FEW_READERS * TILE_M,
        "C_ALIGNED": is_aligned(c),
    }
    a_map, b_map = tensor_map(a, TILE_M), tensor_map(b, tiling.tile_n // tiling.cluster)
    c_map = tensor_map(c, STAGED_ROWS) if is_aligned(c) else a_map  # which is then not used
    scales, shape = (product.a_scales, product.b_scales, m, n), tiling.shape(k, ceil_div(k, LINE_BYTES))
    multiply = Launch(
        "promoted/multiply.cuh",
        "multiply",
        macros,
        (a_map, b_map, c_map, scales, shape, epilogue(product)),
        blocks=tiling.fewest_blocks,
        threads=PIPELINE_THREADS,
        shared_bytes=PIPELINE_BYTES + 1024,  # with the scales
        dtype=c.dtype.name,  # store.cuh rounds to T, which the main loop has no use for
    )
    return Plan(copy_a, copy_b, multiply)
