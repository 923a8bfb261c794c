"""Every plan stays inside its buffers and within the hardware's limits, as found without a GPU."""

import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemmlab.catalog import Catalog
from gemmlab.peak import auto
from gemmlab.peak.arguments import Arguments
from gemmlab.peak.plan import Gpu, Product, TensorMap, views_in
from gemmlab.peak.view import KEPT, SCRATCH, operand, row_major, scratch
from gemmlab.runtimes.cuda.occupancy import LIMITS
from gemmlab.toolchains.imports import import_kernel
from suite.harness import problem

KERNELS = [kernel for kernel in Catalog() if b"from gemmlab.peak" in kernel.content]
# T4, A100, RTX 4090, H100 in both forms and the smallest slice of one, RTX 5090.
GPUS = [("7.5", 40), ("8.0", 108), ("8.9", 128), ("9.0", 132), ("9.0", 114), ("9.0", 16), ("12.0", 170)]
MOST_ELEMENTS = 2**33


def draw_product(rng, kernel):
    """Sizes of every magnitude, often round ones, at addresses that are often not aligned."""
    header, operation = kernel.header, kernel.operation
    while True:
        steps = [rng.choice([1, 1, 8, 128]) for _ in operation.dimensions]
        most = rng.choice([8, 14, 24])
        shape = [step * math.ceil(2 ** rng.uniform(-1, most) / step) for step in steps]
        options = {name: rng.choice(words) for name, words in header.options.items()}
        if "gap" in operation.options:
            options |= {"alpha": -3, "beta": rng.choice([0, 5]), "gap": rng.choice([0, 3, 32, 64])}
        posed = problem(
            operation.name, shape, rng.choice(header.dtypes), rng.choice(header.transposes), **options
        )
        is_in_range = all(map(int.__le__, shape, operation.largest))
        is_in_range &= max(each.size for each in posed.operands()) <= MOST_ELEMENTS
        if is_in_range and not kernel.unfit(posed, header.params):
            return Product.of(posed, [rng.choice([0, 0, 1, 2]) * x.format.bytes for x in posed.operands()])


def check_tensor_map(tensor_map):
    """The rules of cuTensorMapEncodeTiled."""
    view, box, swizzle = tensor_map
    assert view.alignment == 16 and view.strides[-1] == 1 and len(box) == len(view.shape)
    assert all(stride * view.itemsize % 16 == 0 for stride in view.strides[:-1])
    assert all(1 <= size <= 2**32 for size in view.shape) and all(1 <= size <= 256 for size in box)
    assert box[-1] * view.itemsize % 16 == 0 and box[-1] * view.itemsize <= (swizzle or math.inf)


def check_launch(launch, gpu, limits):
    assert launch.path.is_file()
    assert all(type(size) is int and size >= 1 for size in (*launch.grid, *launch.block))
    assert all(type(value) in (int, float, str) for value in launch.params.values())
    assert launch.grid[0] < 2**31 and max(launch.grid[1:]) < 2**16 and math.prod(launch.block) <= 1024
    assert 0 <= launch.shared_bytes <= 1024 * limits.shared_kib - limits.reserved_bytes
    cluster = launch.macros.get("CLUSTER", launch.cluster)
    assert cluster <= 8 and launch.grid[0] % cluster == launch.grid[0] % launch.macros.get("BESIDE", 1) == 0
    assert gpu.capability >= (9, 0) or (cluster == 1 and not launch.overlap)
    (arguments := Arguments()).add(launch.arguments)
    assert len(arguments.content) <= 4096
    for _, tensor_map in arguments.maps:
        assert gpu.capability >= (9, 0)
        check_tensor_map(tensor_map)
    for view in views_in(launch.arguments):
        assert 0 <= view.offset < view.end <= view.buffer.bytes and view.offset % view.itemsize == 0


def check_layout(plan):
    starts, sizes = plan.layout()
    used = {view.buffer for launch in plan.launches for view in views_in(launch.arguments)}
    for kind in (SCRATCH, KEPT):
        spans = sorted((starts[each], starts[each] + each.bytes) for each in used if each.name == kind)
        edges = [0, *itertools.chain(*spans), sizes[kind]]
        assert edges == sorted(edges) and all(start % 256 == 0 for start, _ in spans)


@pytest.mark.parametrize("count", [150, pytest.param(2000, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.operation.name}-{kernel.name}")
def test_a_plan_stays_in_bounds(kernel, count):
    rng, method = random.Random(count), import_kernel(kernel).plan
    gpus = [each for each in GPUS if not kernel.unfit_gpu(each[0])]
    for _ in range(count):
        product, (capability, multiprocessors) = draw_product(rng, kernel), rng.choice(gpus)
        gpu = Gpu(tuple(map(int, capability.split("."))), multiprocessors)
        try:
            plan = method(product, gpu, **kernel.header.params)
            for launch in plan.launches:
                check_launch(launch, gpu, LIMITS[capability])
            check_layout(plan)
            assert product.c.buffer in {x.buffer for each in plan.launches for x in views_in(each.arguments)}
            assert kernel.header.constant_b or not any(launch.once for launch in plan.launches)
        except Exception as error:
            error.add_note(f"{product} on {gpu}")
            raise


@pytest.mark.parametrize("dtype", ["float16", "float16:float32", "int32"])
@pytest.mark.parametrize("shape", [(2**27, 3, 3), (16, 16, 2**24)], ids=str)
def test_the_dispatcher_pads_no_operand_to_many_times_its_size(dtype, shape):
    posed = problem("matmul", shape, dtype)
    assert auto.plan(Product.of(posed), Gpu((9, 0), 132)).scratch_bytes <= posed.bytes


INDEX = st.integers(-3, 2) | st.slices(3)


@given(index=st.lists(INDEX, max_size=3).map(tuple), is_turned=st.booleans())
def test_a_view_is_sliced_as_numpy_would(index, is_turned):
    array = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    view = operand("a", array.shape, row_major(array.shape), array.dtype)
    whole, view = (array.swapaxes(1, 2), view.T) if is_turned else (array, view)
    part, view = whole[(*index, ...)], view[index]
    strides = [stride * view.itemsize for stride in view.strides]
    np.testing.assert_array_equal(np.ndarray(view.shape, view.dtype, array, view.offset, strides), part)
    assert view.is_contiguous == part.flags.c_contiguous or not part.size


def test_a_struct_is_padded_as_in_c():
    view, arguments = scratch((4, 4), np.float32), Arguments()
    arguments.add((1, view, np.float32(2), (np.int16(3), np.float64(4)), None, -5))
    fields = ["i4", "u8", "f4", np.dtype("i2,f8", align=True), "u8", "i4"]
    expected = np.dtype([(f"f{place}", each) for place, each in enumerate(fields)], align=True)
    assert np.frombuffer(arguments.content, expected).tolist() == [(1, 0, 2, (3, 4), 0, -5)]
    assert (arguments.pointers, arguments.add(TensorMap(view, (4, 4)))) == ([(8, view)], 64)
