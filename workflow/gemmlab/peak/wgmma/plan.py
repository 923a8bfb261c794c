"""The launches of gpu_wgmma."""

from gemmlab.peak.common.epilogue import epilogue, epilogue_macros
from gemmlab.peak.common.operands import in_rows, is_aligned, stack
from gemmlab.peak.costs import fastest
from gemmlab.peak.hopper.boxes import BOX, FEW_READERS, STAGED_ROWS, as_stored, tensor_map
from gemmlab.peak.hopper.plan import PIPELINE_BYTES, PIPELINE_THREADS
from gemmlab.peak.plan import Gpu, Launch, Plan, Product, ceil_div
from gemmlab.peak.view import View
from gemmlab.peak.wgmma.cost import Choice, choices

RULES = (
    "one of TILE_M and TILE_N must be 128 or 256, and the other from 64 to 256 (beside 256, to 192) in steps of 16, "
    "or of 64 if its lines do not run along k; CLUSTER must be 1, 2 or 4; "
    "and unless C has 16 bits and aligned rows, the first of those must be TILE_M"
)


def plan(product: Product, gpu: Gpu, TILE_M: int = 0, TILE_N: int = 0, CLUSTER: int = 0) -> Plan:
    choice, _ = fastest(choices(product, gpu, TILE_M, TILE_N, CLUSTER), RULES)
    return follow(product, gpu, choice)


def halves(lines: View) -> View:
    """The two halves of a gated B's lines, as a batch."""
    (n, k), strides = lines.shape, lines.strides
    return View(lines.buffer, lines.offset, (2, n // 2, k), (n // 2 * strides[0], *strides), lines.dtype)


def follow(product: Product, gpu: Gpu, choice: Choice) -> Plan:
    c, ends, k, tiling = stack(product.c), product.ends, choice.k, choice.tiling
    # A group may start at any row, which a box that runs across the rows cannot.
    rows, turn_a = in_rows(product.a) if ends else (product.a, Plan())
    columns = halves(product.b.T) if product.is_gated else product.b.T
    if choice.turned:
        rows, columns = columns, rows
    (a, a_across, copy_a), (b, b_across, copy_b) = (
        as_stored(stack(rows) if ends else rows),
        as_stored(columns),
    )
    b_box = BOX if b_across else tiling.tile_n // (2 if product.is_gated else tiling.above)
    once = not ends and choice.m <= choice.n and int(choice.readers) <= FEW_READERS
    macros = {
        "MMA_COLUMNS": tiling.tile_n,
        "CLUSTER": tiling.cluster,
        "BESIDE": tiling.beside,
        "STACKED": choice.wide // (2 * BOX),
        "TURNED": choice.turned,
        "GROUPED": bool(ends),
        "A_ACROSS": a_across,
        "B_ACROSS": b_across,
        "B_BOX": b_box,
        "A_ONCE": once and choice.turned,
        "B_ONCE": once and not choice.turned,
        "C_ALIGNED": is_aligned(c),
    }
    a_map, b_map = tensor_map(a, BOX), tensor_map(b, b_box)
    # An unaligned C is stored without its map.
    c_map = tensor_map(c, BOX if choice.turned else STAGED_ROWS) if is_aligned(c) else a_map
    multiply = Launch(
        "wgmma/halves.cuh",
        "multiply",
        macros | epilogue_macros(product),
        (a_map, b_map, c_map, tiling.shape(k, ceil_div(k, BOX)), ends, epilogue(product)),
        blocks=tiling.at_once if ends else tiling.fewest_blocks,
        threads=PIPELINE_THREADS,
        shared_bytes=PIPELINE_BYTES,
    )
    return Plan(turn_a, copy_a, copy_b, multiply)
