"""The baseline in the narrow types: what it refuses, and that it keeps its partial sums wide."""

import pytest

from gemmlab.system.paths import ROOT
from suite.harness import measure
from suite.properties import assert_right

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("transpose", ["none", "b"])
@pytest.mark.parametrize("shape", [(16, 64, 65536), (33, 35, 20001)], ids=str)
def test_a_k_that_is_shared_out_is_added_in_float32(builder, dtype, transpose, shape):
    assert_right(builder("matmul", "gpu_cublas", dtype), shape, transpose)


def test_a_size_without_a_routine_is_skipped_with_the_reason(tmp_path, host):
    kernel = ROOT / "kernels/matmul/cuda/gpu_cublas.py"
    (row,) = measure(tmp_path, host, kernel, [63], dtype="float8_e4m3", transpose="b")
    assert row.status == "skipped"
    assert "rows aligned to 16 bytes" in row.detail


def test_the_fastest_routine_for_a_large_int8_product_is_right(tmp_path, host):
    kernel = ROOT / "kernels/matmul/cuda/gpu_cublas.py"
    (row,) = measure(tmp_path, host, kernel, [(1024, 4096, 4096)], dtype="int8", transpose="b")
    assert row.status == "ok", row.detail
