"""Which products on a GPU gemmlab.matmul gives to its own kernels, found without a GPU."""

import sys
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import pytest

from gemmlab import library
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


def test_the_framework_takes_over_from_a_cupy_that_fails(monkeypatch):
    def device(number):
        asked.append(number)
        raise RuntimeError("cudaErrorInsufficientDriver")

    asked, torch = [], framework("torch")
    torch.place, torch.out_of_memory = lambda matrix: Place(0, (2048, 1)), MemoryError
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(Device=device)))
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(driver=None))
    monkeypatch.setattr(on_gpu, "_unfit", set())
    monkeypatch.setattr(library, "context", load_afresh("gemmlab.library.context"), raising=False)
    a = SimpleNamespace(shape=(2048, 2048), dtype="float32")
    assert [on_gpu.matmul(torch, 0, a, a, None, None) for _ in range(2)] == [None, None]
    assert asked == [0]


def load_afresh(name):
    module = module_from_spec(spec := find_spec(name))
    spec.loader.exec_module(module)
    return module
