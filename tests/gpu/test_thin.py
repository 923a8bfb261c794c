"""gpu_thin builds another kernel for each tile and alignment, and drawn shapes reach only a few of them."""

import numpy as np
import pytest

from suite.properties import assert_right

pytestmark = pytest.mark.gpu

SIDES = [4, 8, 16, 32, 64]


@pytest.mark.parametrize("width", SIDES)
@pytest.mark.parametrize("height", SIDES)
def test_every_tile(builder, height, width):
    built = builder("matmul", "gpu_thin", "float32")
    assert_right(built, (2 * height - 1, 68, 1300), TILE_M=height, TILE_N=width, PARTS=1)
    assert_right(built, (2 * height - 1, 67, 1301), TILE_M=height, TILE_N=width, PARTS=2)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("parts", [0, 3, 37, 1000])
def test_any_number_of_parts(builder, dtype, parts):
    assert_right(builder("matmul", "gpu_thin", dtype), (35, 9, 20_000), PARTS=parts)


def test_matrices_that_start_off_a_vector(builder):
    import cupy

    rng = np.random.default_rng(0)
    a, b, c = (
        cupy.asarray(rng.integers(-9, 9, rows * columns + 1).astype(np.float32))[1:].reshape(rows, columns)
        for rows, columns in [(20, 256), (256, 12), (20, 12)]
    )
    builder("matmul", "gpu_thin", "float32").prepare((a, b, c), {})()
    np.testing.assert_array_equal(c.get(), a.get() @ b.get())
