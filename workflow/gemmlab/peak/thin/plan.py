"""The launches of gpu_thin."""

from gemmlab.errors import Skip
from gemmlab.peak.common.epilogue import epilogue, epilogue_macros, in_parts
from gemmlab.peak.common.operands import factor, run_length
from gemmlab.peak.costs import fastest
from gemmlab.peak.plan import Gpu, Launch, Plan, Product
from gemmlab.peak.thin.cost import DEPTH, SIDES, Choice, choices

THREADS = 128
WORD = 4
RESIDENT, SHARED_BYTES = 3, 74_000  # so many blocks of this size fit on one of Hopper's multiprocessors


def plan(product: Product, gpu: Gpu, TILE_M: int = 0, TILE_N: int = 0, PARTS: int = 0) -> Plan:
    if not {TILE_M, TILE_N} <= {0, *SIDES} or PARTS < 0:
        raise Skip(f"TILE_M and TILE_N must be 0 or one of {SIDES}, and PARTS must not be negative")
    choice, _ = fastest(choices(product, gpu, TILE_M, TILE_N, PARTS))
    return follow(product, gpu, choice)


def follow(product: Product, gpu: Gpu, choice: Choice) -> Plan:
    height, width = choice.tile
    slab_bytes = WORD * (height * (DEPTH + 4) + DEPTH * width)
    stages = min(8, SHARED_BYTES // slab_bytes)
    shared_bytes = max(stages * slab_bytes, WORD * THREADS * choice.rows * choice.columns)
    macros = {
        "THREADS": THREADS,
        "RESIDENT": RESIDENT,
        "DEPTH": DEPTH,
        "STAGES": stages,
        "DOWN": choice.down,
        "ROWS": choice.rows,
        "ACROSS": choice.across,
        "COLUMNS": choice.columns,
        "BATCHED": product.batches > 1,
        "A_RUN": run_length(product.a),
        "B_RUN": run_length(product.b),
    }

    def multiply(part: Product) -> Launch:
        arguments = *product.shape, choice.parts, factor(product.a), factor(product.b), epilogue(part)
        source, all_macros = "thin/thin.cuh", macros | epilogue_macros(part)
        return Launch(source, "multiply", all_macros, arguments, choice.jobs, THREADS, shared_bytes)

    return in_parts(multiply, product, gpu, choice.parts)
