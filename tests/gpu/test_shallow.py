"""gpu_shallow lays its threads out by the size of C, and small shapes reach only a few of its layouts."""

import numpy as np
import pytest

from suite.properties import assert_no_caveat, assert_right

pytestmark = pytest.mark.gpu

TALL_OR_SQUARE = [(200_001, 3), (70_001, 14), (20_001, 134), (2001, 1000), (1001, 2003)]
WIDE = [(9, 100_001), (27, 80_002), (30, 2052), (133, 5001)]


@pytest.mark.parametrize("k", [3, 20, 164])  # part of a quad, whole quads, and several slabs
@pytest.mark.parametrize(("m", "n"), TALL_OR_SQUARE + WIDE)
def test_large_products(builder, m, n, k):
    assert_right(builder("matmul", "gpu_shallow", "float32"), (m, n, k))


@pytest.mark.parametrize("shape", [(301, 2002, 9), (37, 53, 131)], ids=str)
def test_no_caveat(builder, shape):
    assert_no_caveat(builder("matmul", "gpu_shallow", "float32"), shape)


@pytest.mark.parametrize("offsets", [(1, 0, 0), (0, 1, 0), (0, 2, 0), (0, 0, 1), (0, 0, 2)], ids=str)
def test_whole_quads_that_start_anywhere(builder, offsets):
    import cupy

    rng = np.random.default_rng(0)
    a, b, c = (
        cupy.asarray(rng.integers(-9, 10, offset + rows * columns), "float32")[offset:].reshape(rows, columns)
        for offset, (rows, columns) in zip(offsets, [(600, 8), (8, 1024), (600, 1024)], strict=True)
    )
    builder("matmul", "gpu_shallow", "float32").prepare((a, b, c), {})()
    np.testing.assert_array_equal(c.get(), a.get() @ b.get())
