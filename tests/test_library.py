"""gemmlab.matmul gives and refuses what NumPy does, however the arrays lie."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gemmlab
from gemmlab.catalog import Catalog
from gemmlab.library import routes
from gemmlab.model import Precision


def unaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


LAYOUTS = {
    "plain": lambda x: x,
    "transposed": np.asfortranarray,
    "every second column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": unaligned,
}
LAYOUT = st.sampled_from(list(LAYOUTS))
SIZE = st.one_of(st.integers(0, 3), st.integers(1, 70))


def integers(dtype, *shape):
    """So that every order of summation gives the same result."""
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


@pytest.fixture
def calls(monkeypatch):
    """The transposes that kernels were called with. They get every size."""
    seen, multiply = [], routes.Route.multiply
    monkeypatch.setattr(routes, "FEWEST_FOR_FLOATS", 0)
    monkeypatch.setattr(routes, "FEWEST_FOR_INTEGERS", 0)
    monkeypatch.setattr(routes.Route, "multiply", lambda *given: (multiply(*given), seen.append(given[-1])))
    return seen


@pytest.mark.parametrize(("dtype", "kernel"), [("float32", None), ("float16", None), ("int32", "cpu_naive")])
@settings(max_examples=60)
@given(m=SIZE, n=SIZE, k=SIZE, layouts=st.tuples(LAYOUT, LAYOUT, st.none() | LAYOUT))
def test_any_shape_and_layout(calls, dtype, kernel, m, n, k, layouts):
    a, b, out = (
        layout and LAYOUTS[layout](integers(dtype, *shape))
        for layout, shape in zip(layouts, [(m, k), (k, n), (m, n)], strict=True)
    )
    calls.clear()
    c = gemmlab.matmul(a, b, out, kernel)
    np.testing.assert_array_equal(c, a @ b, strict=True)
    assert out is None or c is out
    assert len(calls) == bool(m * n * k)


def test_a_transposed_matrix_is_not_copied(calls):
    a = integers("float32", 5, 7)
    gemmlab.matmul(a, a.T)
    assert calls == ["b"]


def test_out_may_be_an_input(calls):
    a = integers("float32", 40, 40)
    expected = a @ a
    np.testing.assert_array_equal(gemmlab.matmul(a, a, out=a), expected)
    assert calls


@pytest.mark.parametrize(("m", "k"), [(0, 3), (3, 0), (3, 301), (40, 301)])
@pytest.mark.parametrize(
    ("given", "out", "output"),
    [
        *(("int8", each, each) for each in ("int32", "int64")),
        *((each, "float32", "float32") for each in ("float16", "bfloat16", "float8_e4m3fn")),
        ("float16", "float64", "float64"),
        ("bfloat16", None, ml_dtypes.bfloat16),
        ("float8_e4m3fn", None, "float32"),
    ],
)
def test_narrow_types_are_summed_wide_at_every_size(m, k, given, out, output):
    a, expected = np.full((m, k), 96, given), np.full((m, m), 96 * 96 * k).astype(output)
    for stack in ((), (None,)):
        c = gemmlab.matmul(a[stack], a.T, out and np.empty((m, m), out)[stack])
        np.testing.assert_array_equal(c, expected[stack], strict=True)


MATRIX = integers("float32", 4, 4)
OTHERS = {
    "a vector": (MATRIX, MATRIX[0]),
    "a stack": (np.stack([MATRIX] * 2), MATRIX),
    "lists": (MATRIX.tolist(), MATRIX.tolist()),
    "two types": (MATRIX, MATRIX.astype("float64")),
    "complex": (MATRIX * 1j, MATRIX * 1j),
    "int8": (MATRIX.astype("int8") * 50, MATRIX.astype("int8")),
    "big-endian": (MATRIX.astype(">f4"), MATRIX.astype(">f4")),
}


@pytest.mark.parametrize("name", OTHERS)
def test_what_no_kernel_takes_goes_to_numpy(calls, name):
    np.testing.assert_array_equal(gemmlab.matmul(*OTHERS[name]), np.matmul(*OTHERS[name]), strict=True)
    assert not calls


REFUSED = {
    "inner sizes": (MATRIX, MATRIX[:3], None),
    "a number": (MATRIX, 2.0, None),
    "out's shape": (MATRIX, MATRIX, np.empty((4, 5), "float32")),
    "out's type": (MATRIX, MATRIX, np.empty((4, 4), "int32")),
    "a read-only out": (MATRIX, MATRIX, np.broadcast_to(MATRIX * 0, (4, 4))),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses_as_numpy_does(calls, name):
    with pytest.raises((ValueError, TypeError)) as of_numpy:
        np.matmul(*REFUSED[name])
    with pytest.raises(of_numpy.type):
        gemmlab.matmul(*REFUSED[name])


@pytest.mark.parametrize(
    ("kernel", "dtype", "message"),
    [
        ("omp_paked", "float32", "omp_packed"),
        ("nope.c", "float32", "there is no file nope.c"),
        ("gpu_naive", "float32", "for the CPU"),
        ("cpu_*", "float32", "one matmul kernel"),
        ("cpu_naive", "float16", "has no float16"),
    ],
)
def test_a_kernel_that_cannot_be_used(kernel, dtype, message):
    with pytest.raises(gemmlab.UserError, match=message):
        gemmlab.matmul(MATRIX.astype(dtype), MATRIX.astype(dtype), kernel=kernel)


def test_a_python_kernel_leaves_the_programs_imports_alone(tmp_path, monkeypatch):
    kernel = shutil.copy(Catalog().kernels["matmul"]["cpu_numpy"].path, tmp_path / "mine.py")
    (tmp_path / "programs_own.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    path = sys.path[:]
    gemmlab.matmul(MATRIX, MATRIX, kernel=kernel)
    module = __import__("programs_own")
    gemmlab.matmul(MATRIX.astype("float64"), MATRIX.astype("float64"), kernel=kernel)
    assert (sys.path, sys.modules.pop("programs_own")) == (path, module)


def test_a_shipped_kernel_forgets_no_import_that_was_made_meanwhile(tmp_path, monkeypatch):
    def as_another_thread_might(*arrays, out):
        sys.path.append(str(tmp_path))
        __import__("programs_own")

    (tmp_path / "programs_own.py").touch()
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(np, "matmul", as_another_thread_might)
    gemmlab.matmul(MATRIX, MATRIX, kernel="cpu_numpy")
    assert (sys.path[-1], sys.modules.pop("programs_own").__name__) == (str(tmp_path), "programs_own")


def test_the_programs_modules_hide_no_helper_of_a_shipped_kernel(monkeypatch):
    monkeypatch.setitem(sys.modules, "_launch", programs_own := ModuleType("_launch"))
    for name in ("cupy", "cuda", "cuda.bindings"):
        monkeypatch.setitem(sys.modules, name, mock.MagicMock())
    catalog = Catalog()
    kernel = catalog.kernels["matmul"]["gpu_auto"]
    module = routes.builder_of(kernel, catalog, Precision.parse("float32")).private_imports.load(kernel.path)
    assert (module.ceil_div(7, 2), sys.modules["_launch"]) == (4, programs_own)


def test_an_edited_kernel_is_built_again(tmp_path):
    source = """// /// kernel
// operation = "matmul"
// ///
#include "value.h"
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) { *c = %d + VALUE; }
"""
    for own, included in ((10, 1), (20, 1), (20, 2)):
        (tmp_path / "k.c").write_text(source % own)
        (tmp_path / "value.h").write_text(f"#define VALUE {included}")
        assert gemmlab.matmul(MATRIX, MATRIX, kernel=tmp_path / "k.c")[0, 0] == own + included


def test_threads_may_call_it_at_once(calls):
    matrices = [integers("float32", size, size) for size in range(100, 260, 5)]
    with ThreadPoolExecutor(4) as pool:
        for a, c in zip(matrices, pool.map(gemmlab.matmul, matrices, matrices), strict=True):
            np.testing.assert_array_equal(c, a @ a)


def test_nothing_is_kept_for_a_shape():
    a = integers("int32", 600, 200)
    gemmlab.matmul(a, a[:200, :2])
    tracemalloc.start()
    for m in range(100, 600):
        gemmlab.matmul(a[:m], a[:200, :2])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 10_000


FORKS = """
import gemmlab, multiprocessing, sys
assert "numpy" not in sys.modules
import numpy as np
a = np.ones((300, 300), "float32")
gemmlab.matmul(a, a)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(gemmlab.matmul, (a, a)).get(20).min())
"""


@pytest.mark.parametrize("environment", [{}, {"CC": "no-such-compiler"}], ids=str)
def test_after_a_fork_and_without_a_compiler(environment):
    output = subprocess.check_output([sys.executable, "-c", FORKS], env=os.environ | environment, text=True)
    assert output == "300.0\n"
