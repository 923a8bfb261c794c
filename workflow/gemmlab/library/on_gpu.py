"""`gemmlab.matmul` for matrices on a GPU: queue a kernel on the caller's stream, where that beats their library."""

from types import SimpleNamespace
from typing import Any

from gemmlab.errors import BuildError, Skip, UserError
from gemmlab.library import routes
from gemmlab.library.frameworks import Framework, Place
from gemmlab.model import Precision, Shape, Transpose, format_shape
from gemmlab.operations import OPERATIONS

# A library queues a product in a third of our time, so it wins unless it would keep the GPU busy for some 40 µs.
FEWEST_MULTIPLY_ADDS, FEWEST_ELEMENTS = 2**30, 2**25
# Harmonic means of m, n and k. From these up, a pass that packs or turns the operands pays (docs/performance.md).
LEAST_TO_TURN, LEAST_FOR_RESIDUES = 512, 3500
# Under these sizes a kernel's padded copy of an operand would be many times as large as the operand.
LEAST_TO_ALIGN, LEAST_FOR_LIMBS = 16, 128

_unfit: set[int] = set()  # the devices on which CuPy or the driver has failed us


def fastest(framework: Framework, factor: str, result: str, shape: Shape, places: list[Place]) -> str | None:
    """The name of a kernel for Hopper, or None for the framework's own."""
    m, n, k = shape
    mean, is_long = 3 / (1 / m + 1 / n + 1 / k), m * n * k >= FEWEST_MULTIPLY_ADDS
    if factor in ("bfloat16", "float16"):
        # cuBLAS is slow only on rows that are not aligned. Neither framework gives their product in float32.
        is_ragged = n % 8 or any(place.address % 16 or max(place.steps) % 8 for place in places)
        if is_ragged and min(shape) < LEAST_TO_ALIGN:
            return "gpu_direct" if result == "float32" else None
        return "gpu_auto" if result == "float32" or (result == factor and is_long and is_ragged) else None
    if factor != result:
        return None
    if factor == "float32" and (is_long or (m + n) * k >= FEWEST_ELEMENTS) and not framework.allows_tf32():
        return "gpu_auto" if mean >= LEAST_TO_TURN or [x.steps for x in places] == [(k, 1), (n, 1)] else None
    if factor == "float64":
        return "gpu_residues" if mean >= LEAST_FOR_RESIDUES else None
    if factor == "int32" and is_long and min(shape) >= LEAST_FOR_LIMBS:
        return "gpu_limbs"
    # PyTorch has no product of integers on a GPU.
    return "gpu_thin" if factor == "int32" and framework.name == "torch" else None


def matmul(framework: Framework, device: int, a: Any, b: Any, out: Any, kernel: str | None) -> Any:
    """None if it is for the framework to do."""
    (m, k), (depth, n) = a.shape, b.shape
    if k != depth or (out is not None and out.shape != (m, n)):
        given = f"{m}x{k} by {depth}x{n}" + ("" if out is None else f" into {out.shape[0]}x{out.shape[1]}")
        raise ValueError(f"matmul: cannot multiply {given}: there is a mismatch in a core dimension")
    of_c = a.dtype if out is None else out.dtype
    factor, result = framework.formats.get(a.dtype), framework.formats.get(of_c)
    if a.dtype != b.dtype or not (factor and result):
        if kernel:
            raise UserError(f"no kernel multiplies {a.dtype} by {b.dtype} into {of_c}.")
        return None
    if 0 in (m, n, k):
        c = framework.empty((m, n), of_c, device) if out is None else out
        c[...] = 0
        return c
    if any(map(int.__gt__, (m, n, k), largest := OPERATIONS["matmul"].largest)):
        if kernel:
            raise UserError(f"{format_shape((m, n, k))} is past a kernel's limit of {format_shape(largest)}.")
        return None
    places = [framework.place(a), framework.place(b)]
    name = kernel or fastest(framework, factor, result, (m, n, k), places)
    if not name:
        return None
    is_ours_alone = kernel or (framework.name == "torch" and (factor != result or factor == "int32"))
    if device in _unfit and not is_ours_alone:
        return None
    try:
        from gemmlab.library import context

        if not (kernel or context.is_hopper(device)):  # on other GPUs our kernels do not beat the vendor's
            return None
        c = framework.empty((m, n), of_c, device) if out is None else out
        with context.borrowed(device, stream := framework.stream(device)):
            _multiply(framework, device, stream, name, f"{factor}:{result}", [a, b], places, c)
        return c
    except (Skip, BuildError) as reason:
        if kernel:
            raise UserError(str(reason)) from None
    except framework.out_of_memory:
        # The framework needs no scratch memory, but CuPy would round a float32 C to 16 bits on the way.
        if is_ours_alone or factor != result:
            raise
    except Exception as error:  # CuPy may be missing, or too old or too new for the driver
        if not is_ours_alone:
            _unfit.add(device)
        elif isinstance(error, ImportError):
            raise UserError(
                "this product needs a CuPy that suits the driver: install gemmlab with its extra `cuda12` or `cuda13`."
            ) from error
        else:
            raise
    return None


def _multiply(
    framework: Framework,
    device: int,
    stream: int,
    name: str,
    dtype: str,
    factors: list[Any],
    places: list[Place],
    out: Any,
) -> None:
    from gemmlab.library import replay

    (m, k), n = factors[0].shape, factors[1].shape[1]
    transposes = replay.replayable().get(name) or _route(name, dtype).transposes
    orders = list(map(_order, factors, places))
    if routes.TRANSPOSES[orders[0] == "F", orders[1] == "F"] not in transposes:
        orders = [order if order == "C" else None for order in orders]
    for index, order in enumerate(orders):
        if not order:
            factors[index] = framework.in_rows(factors[index])
            places[index] = framework.place(factors[index])
    transpose = routes.TRANSPOSES[orders[0] == "F", orders[1] == "F"]

    c = out
    if not _can_take_c(framework.place(out), out, places, factors):
        c = framework.empty((m, n), out.dtype, device)
    addresses = places[0].address, places[1].address, framework.place(c).address
    lags = tuple(address % replay.ALIGNMENT for address in addresses)
    if name in replay.replayable() and (
        kept := replay.replay_of(name, dtype, device, (m, n, k), transpose, lags)
    ):
        # The framework's pool hands this out again only to what comes later on the same stream.
        scratch = framework.empty((1, kept.scratch_bytes), framework.module.uint8, device)
        kept.enqueue((*addresses, framework.place(scratch).address), stream)
    else:
        _prepare_and_call(name, dtype, device, (m, n, k), transpose, addresses, stream)

    if c is out:
        framework.note_write(out)
    else:
        out[...] = c


def _prepare_and_call(
    name: str, dtype: str, device: int, shape: Shape, transpose: Transpose, addresses: Shape, stream: int
) -> None:
    import cupy

    from gemmlab.library.replay import arrays_at

    a, b, c = arrays_at(addresses, device, Precision.parse(dtype), shape, transpose)
    with cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, stream))):
        _route(name, dtype).multiply(a, b, c, transpose)


def _route(name: str, dtype: str) -> routes.Route:
    precision = Precision.parse(dtype)
    return routes.named(name, precision.input.dtype, precision.input.dtype, precision.output.dtype, "cuda")


def _order(matrix: Any, place: Place) -> str | None:
    """As NumPy names them, or None if the matrix has gaps or is not aligned to its elements."""
    (rows, columns), (down, across) = matrix.shape, place.steps
    if place.address % matrix.itemsize:
        return None
    if (rows == 1 or down == columns) and (columns == 1 or across == 1):
        return "C"
    return "F" if (rows == 1 or down == 1) and (columns == 1 or across == rows) else None


def _can_take_c(place: Place, out: Any, places: list[Place], factors: list[Any]) -> bool:
    return _order(out, place) == "C" and all(
        other.address + matrix.nbytes <= place.address or place.address + out.nbytes <= other.address
        for other, matrix in zip(places, factors, strict=True)
    )
