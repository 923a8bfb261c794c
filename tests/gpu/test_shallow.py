"""gpu_shallow lays its threads out by the size of C, and small shapes reach only a few of its layouts."""

import pytest

from suite.properties import assert_right

pytestmark = pytest.mark.gpu

TALL_OR_SQUARE = [(200_001, 3), (70_001, 14), (20_001, 36), (2001, 1000), (1001, 2003)]
WIDE = [(9, 100_001), (27, 80_001), (30, 2052), (133, 5001)]


@pytest.mark.parametrize("k", [3, 20, 131])  # part of a quad, whole quads, and several slabs
@pytest.mark.parametrize(("m", "n"), TALL_OR_SQUARE + WIDE)
def test_large_products(builder, m, n, k):
    assert_right(builder("matmul", "gpu_shallow", "float32"), (m, n, k))
