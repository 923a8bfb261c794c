"""Which products on a GPU gemmlab.matmul gives to its own kernels, found without a GPU."""

from types import SimpleNamespace

import pytest

from gemmlab.errors import UserError
from gemmlab.library import on_gpu
from gemmlab.library.frameworks import Place


def framework(name):
    return SimpleNamespace(name=name, allows_tf32=lambda: False, formats={"float32": "float32"})


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "kernel"),
    [
        ("cupy", "float32", (2048, 2048, 2048), "gpu_auto"),
        ("cupy", "float32", (100, 100, 100), None),
        ("cupy", "float16", (2047, 2049, 511), "gpu_auto"),
        ("cupy", "float16", (2048, 2048, 512), None),
        ("cupy", "int32", (2048, 2048, 2048), "gpu_limbs"),
        ("torch", "int32", (100, 100, 100), "gpu_thin"),
        # Padded copies of these would take from 17 to 137 GB.
        ("cupy", "float16", (2**27, 3, 3), None),
        ("torch", "float16:float32", (2**27, 3, 3), "gpu_direct"),
        ("cupy", "int32", (2**27, 3, 3), None),
        ("torch", "int32", (16, 16, 2**24), "gpu_thin"),
    ],
)
def test_the_route_suits_the_shape(name, dtype, shape, kernel):
    (_, n, k), types = shape, dtype.split(":")
    places = [Place(0, (k, 1)), Place(0, (n, 1))]
    assert on_gpu.fastest(framework(name), types[0], types[-1], shape, places) == kernel


@pytest.mark.parametrize(("m", "n", "k"), [(2**31, 1, 1), (4, 4, 2**26)])
def test_a_product_past_the_limits_is_left_to_the_framework(m, n, k):
    a, b = (SimpleNamespace(shape=shape, dtype="float32") for shape in [(m, k), (k, n)])
    assert on_gpu.matmul(framework("cupy"), 0, a, b, None, None) is None
    with pytest.raises(UserError, match="past a kernel's limit"):
        on_gpu.matmul(framework("cupy"), 0, a, b, None, "gpu_auto")
