"""The suite's wrong, right, limited and failing kernels get the verdicts in OpenCL and SYCL that they get in C."""

import re

import pytest

from gemmlab.system.paths import ROOT
from suite.failures import ENDLESS, assert_contained, in_compiled
from suite.harness import measure
from suite.properties import shipped
from suite.templates import STORE, Variant
from suite.variants import LIMITED, RIGHT, WRONG

thorough = pytest.mark.thorough

# Neither language has global variables, and a copy on the host has no guard band.
NOT_PORTABLE = (
    "right only on the first call",
    "add: right only on the first call",
    "writes past C in one call",
)
# A SYCL build takes ten seconds, so it gets one kernel for each check.
IN_SYCL = (
    *("no bounds check", "no bounds check on k", "drops the tail of k", "does nothing", "adds to C"),
    *("changes an input", "TF32 by rounding", "one bit of one integer", "works only where C holds NaN"),
    *("add: writes padding rows", "in float64", "reads one element past A", "needs B aligned", "flushes"),
)
ALWAYS = ("works only where C holds NaN",)  # the device's own check of a later call must find it


def cases(variants):
    return [
        pytest.param(runtime, name, marks=[] if runtime == "opencl" and name in ALWAYS else thorough)
        for runtime in ("opencl", "sycl")
        for name in variants
        if name not in NOT_PORTABLE and (runtime == "opencl" or name in IN_SYCL)
    ]


def row_of(variant, runtime, folder, host, **settings):
    (row,) = measure(
        folder, host, variant.write(folder, runtime), [variant.shape], dtype=variant.dtype, **settings
    )
    return row


def assert_caught(row, says):
    assert (row.status, row.samples) == ("wrong", []), row.detail
    assert re.search(says, row.detail), row.detail


@pytest.mark.parametrize(("runtime", "name"), cases(WRONG))
def test_mistake(runtime, name, tmp_path, host_with):
    assert_caught(row_of(WRONG[name], runtime, tmp_path, host_with(runtime)), WRONG[name].says)


@pytest.mark.parametrize(("runtime", "name"), cases(RIGHT))
def test_right(runtime, name, tmp_path, host_with):
    host = host_with(runtime)
    row = row_of(RIGHT[name], runtime, tmp_path, host)
    assert (row.status, row.detail, row.caveats) == ("ok", "", {})
    assert row.checked_calls > len(row.samples) >= 3
    assert row.checksum
    if host.chosen[runtime].kind == "gpu":
        assert "over-read" in row.unprobed
        assert row.clock == ("markers" if runtime == "opencl" else "wall")


@pytest.mark.parametrize(("runtime", "name"), cases(LIMITED))
def test_limit(runtime, name, tmp_path, host_with, monkeypatch):
    monkeypatch.setattr("gemmlab.measure.sampling.is_spent", lambda blocks, *_: blocks > 0)
    (caveats, variant), host = LIMITED[name], host_with(runtime)
    row = row_of(variant, runtime, tmp_path, host, budget=5 if "timed shape" in name else 0.01)
    expected = [caveat for caveat in caveats.split() if caveat not in row.unprobed]
    assert (row.status, list(row.caveats)) == ("ok", expected), (row.detail, row.caveats)
    if (host.chosen[runtime].kind, host.chosen[runtime].platform) == ("cpu", "Portable Computing Language"):
        assert not row.unprobed


@thorough
@pytest.mark.parametrize("runtime", ["opencl", "sycl"])
def test_a_crash_costs_one_row(runtime, tmp_path, host_with):
    crash = in_compiled("c[1LL << 42] = 0;", "^200x200x200: ")
    assert_contained(tmp_path, host_with(runtime), runtime, "error", crash)


@thorough
def test_an_endless_loop_in_opencl_costs_one_row(tmp_path, opencl):
    assert_contained(tmp_path, opencl, "opencl", "timeout", ENDLESS, timeout=4)


@thorough
def test_opencl_local_memory_that_was_never_written(tmp_path, opencl):
    stale = "__local volatile T stale[256]; if (x == 0 && y == 0) c[0] += 0 * stale[get_local_id(0)];"
    kernel = Variant({"a, b, c);": f"a, b, c); {stale}"})
    assert_caught(row_of(kernel, "opencl", tmp_path, opencl), "got nan")


@thorough
@pytest.mark.parametrize("dropped", ["barrier(", "reads the tiles"], ids=["both", "the first"])
def test_opencl_without_a_barrier(dropped, tmp_path, opencl):
    if dropped != "barrier(" and opencl.chosen["opencl"].kind == "cpu":
        pytest.skip("PoCL puts barriers of its own into a loop that has one, so there is no race")
    lines = (ROOT / "kernels/matmul/opencl/cl_tiled.cl").read_text().splitlines()
    (kernel := tmp_path / "racing.cl").write_text("\n".join(x for x in lines if dropped not in x))
    assert_caught(*measure(tmp_path, opencl, kernel, [1024]), "C is wrong")


@thorough
def test_each_point_of_a_sycl_sweep_runs_its_own_code(tmp_path, sycl):
    kernel = Variant({STORE: "c[at] = sum + N;"}, header="params = {N = 0}").write(tmp_path, "sycl")
    rows = measure(tmp_path, sycl, kernel, [32], sweep={"N": [0, 1]})
    assert [row.status for row in rows] == ["ok", "wrong"]


@thorough
@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [(kernel, "float32") for kernel in shipped("opencl")]
    + [(kernel, dtype) for kernel in shipped("sycl") for dtype in kernel.header.dtypes],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_shipped_kernel_has_no_caveat(kernel, dtype, tmp_path, host_with):
    (row,) = measure(tmp_path, host_with(kernel.runtime), kernel.path, [64], dtype=dtype)
    assert (row.status, row.caveats, bool(row.probed_shapes)) == ("ok", {}, True), row.detail


THEIRS = """// /// kernel
// operation = "matmul"
// toolchain = "sycl"
// call = "if (m == 200) throw std::range_error(\\"too tall\\"); gemm(queue, m, n, k, a, lda, b, ldb, c, ldc)"
// ///
#include <sycl/sycl.hpp>

template <class T> void gemm(sycl::queue& q, int m, int n, int k, T* a, int lda, T* b, int ldb, T* c, int ldc) {
    q.parallel_for(sycl::range<2>(m, n), [=](sycl::id<2> at) {
        T sum = 0;
        for (int i = 0; i < k; ++i) sum += a[at[0] * lda + i] * b[i * ldb + at[1]];
        c[at[0] * ldc + at[1]] = sum;
    });
}

int main() {}
"""


@thorough
def test_other_peoples_sycl_through_call_and_queue(tmp_path, sycl):
    (kernel := tmp_path / "theirs.cpp").write_text(THEIRS)
    right, throwing = measure(tmp_path, sycl, kernel, [64, 200])
    assert (right.status, right.caveats, throwing.status) == ("ok", {}, "error"), right.detail
    assert "too tall" in throwing.detail
