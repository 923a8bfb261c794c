"""The launches of gpu_skinny."""

from gemmlab.peak.common.epilogue import epilogue, epilogue_macros, in_parts
from gemmlab.peak.costs import LARGEST_CLUSTER, fastest
from gemmlab.peak.hopper.boxes import BOX, FEW_READERS, as_stored, tensor_map
from gemmlab.peak.hopper.plan import LINE_BYTES
from gemmlab.peak.plan import WARP, WARPGROUP, Gpu, Launch, Plan, Product
from gemmlab.peak.skinny.cost import Choice, choices

SHARED_BYTES = 222 * 1024  # all that a multiprocessor has, less the barriers' and room to align two rings
FEWEST_STAGES, MOST_BOXES = 4, 12  # in the ring, the second along k
RULES = (
    "WIDE must be 64, 128 or 192, and NARROW a multiple of 8 up to 128, or of 16 up to 256 "
    "(beside 192, up to 192); "
    f"CLUSTER must be at most {LARGEST_CLUSTER} and divide PARTS, which must leave each part 64 of k"
)


def plan(
    product: Product, gpu: Gpu, WIDE: int = 0, NARROW: int = 0, PARTS: int = 0, CLUSTER: int = 0
) -> Plan:
    choice, _ = fastest(choices(product, gpu, WIDE, NARROW, PARTS, CLUSTER), RULES)
    return follow(product, gpu, choice)


def choose_ring(choice: Choice) -> tuple[int, int]:
    """Its stages, and the boxes of k in each. Deep slabs need fewer barriers, but keep fewer loads in flight."""
    # With more jobs than multiprocessors, room for a second block hides the start and the end of the first.
    is_alone = choice.jobs <= choice.multiprocessors
    boxes = min(SHARED_BYTES // (1 if is_alone else 2) // (choice.lines * LINE_BYTES), MOST_BOXES)
    is_deep = boxes >= 2 * FEWEST_STAGES and choice.k >= 4 * BOX * choice.parts and choice.beside == 1
    depth = 1 + is_deep
    return boxes // depth if is_alone else FEWEST_STAGES, depth


def follow(product: Product, gpu: Gpu, choice: Choice) -> Plan:
    a, b, (m, n, k) = product.a, product.b, product.shape
    (wide, wide_across, copy_wide), (narrow, narrow_across, copy_narrow) = map(
        as_stored, (a, b.T) if m > n else (b.T, a)
    )
    passes, (stages, depth) = choice.parts // choice.cluster, choose_ring(choice)
    macros = {
        "WIDE_IS_A": m > n,
        "WIDE_ACROSS": wide_across,
        "WIDE_ONCE": choice.readers <= FEW_READERS,
        "NARROW_ACROSS": narrow_across,
        "GROUPS": choice.groups,
        "MMA_COLUMNS": choice.narrow,
        "DEPTH": depth,
        "STAGES": stages,
        "CLUSTER": choice.cluster,
        "BESIDE": choice.beside,
    }
    maps = tensor_map(wide, BOX), tensor_map(narrow, BOX if narrow_across else choice.narrow)
    # The tile of sums takes the ring's place.
    ring, tile = (
        stages * depth * choice.lines * LINE_BYTES,
        4 * (BOX * choice.groups + 4) * (choice.narrow + 4),
    )

    def multiply(part: Product) -> Launch:
        return Launch(
            "skinny/skinny.cuh",
            "multiply",
            macros | epilogue_macros(part),
            (*maps, m, n, k, choice.parts, epilogue(part)),
            blocks=choice.jobs,
            threads=choice.groups * WARPGROUP + WARP,
            shared_bytes=max(ring, tile),
        )

    return Plan(copy_wide, copy_narrow, in_parts(multiply, product, gpu, passes))
