"""The tensor-core kernels, on the inputs that a narrow format is most likely to get wrong."""

from functools import partial

import numpy as np
import pytest

from gemmlab.operations import OPERATIONS

pytestmark = pytest.mark.gpu

wrapped_product = OPERATIONS["matmul"].reference

FLOAT = np.finfo(np.float32)
UNIT = 2.0**-24
M, N, K = 150, 270, 200  # ragged, and more than one tile and one slot each way

# (m, n, k): around the tile and slot sizes, past a band of rows, and with several tiles for each block.
SHAPES = [(1, 1, 1), (3, 5, 2), (128, 256, 64), (129, 257, 65), (127, 130, 1031), (2500, 3001, 300)]
LOPSIDED = [(2, 3, 500_000), (2_200_000, 2, 3), (2, 2_200_000, 3)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def uniform(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def error(a, b, c):
    """max |C − R| / (u |A||B|), after the allowance for underflow."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    scale = np.abs(a) @ np.abs(b)
    assert scale.max() <= FLOAT.max
    assert np.isfinite(c).all()
    excess = np.abs(c - a @ b) - a.shape[1] * float(FLOAT.smallest_normal)
    wrong = excess > 0
    with np.errstate(divide="ignore"):
        return np.max(excess[wrong] / (UNIT * scale[wrong]), initial=0)


def powers(rng, span, *shape):
    return 2.0 ** rng.integers(-span, span + 1, shape)


def near_the_largest(rng, a, b):
    a[:, 0] = FLOAT.max
    return a * np.where(np.arange(K) == 0, 1, float(FLOAT.max)), b / K


def results_near_the_largest(rng, a, b):
    a = np.diag(rng.choice([-1.0, 1.0], K))
    return a, np.sign(b) * FLOAT.max


def subnormal_times_huge(rng, a, b):
    return a * 2.0**-135, b * 2.0**127


def smallest_times_huge(rng, a, b):
    return a * 2.0**127, np.sign(b) * 2.0**-149


def results_that_underflow(rng, a, b):
    return a * 2.0**-100 * powers(rng, 45, M, 1), b * 2.0**-60 * powers(rng, 60, 1, N)


def scaled_rows_and_columns(rng, a, b):
    return a * 2.0 ** rng.choice([-60, 0, 60], (M, 1)), b * 2.0 ** rng.choice([-60, 0, 60], (1, N))


def scaled_along_k(rng, a, b):
    scales = powers(rng, 60, K)
    return a * scales, b / scales[:, None]


def every_value_its_own_scale(rng, a, b):
    return a * powers(rng, 30, M, K), b * powers(rng, 30, K, N)


def tiny_values_decide_in_a(rng, a, b):
    a[:, 7], b[7] = 2.0 ** (np.arange(M) % 120), 0
    return a, b


def tiny_values_decide_in_b(rng, a, b):
    b[7], a[:, 7] = 2.0 ** (np.arange(N) % 120), 0
    return a, b


def tiny_values_decide_in_both(rng, a, b):
    a[:, 7], b[7] = 2.0 ** (np.arange(M) % 40), 0
    b[8], a[:, 8] = 2.0 ** (np.arange(N) % 40), 0
    return a, b


def tiny_values_decide_a_few_elements(rng, a, b):
    a[::20, 7], b[7, ::50] = 2.0**60, 0
    return a, b


def tiny_values_that_scaling_flushes(rng, a, b):
    a, b = a * 2.0**-100, b * 2.0**100
    a[:, 7], b[7] = 2.0**120, 0
    return a, b


def zero_rows_and_columns(rng, a, b):
    a[::3], b[:, ::5] = 0, 0
    a[:, 1] *= 2.0**-40
    b[2] *= 2.0**-40
    return a, b


def tiny_values_beside_large_results(rng, a, b):
    """The lift that keeps the first makes the second overflow."""
    a[:, 7], a[:, 8], b[8] = 2.0**-140, 2.0**60, 2.0**60
    b[:, ::2] = 0
    b[7] = 2.0**100
    return a, b


def values_of_every_size(rng, a, b):
    return a * 2.0 ** rng.integers(-149, 60, a.shape), b * 2.0 ** rng.integers(-149, 60, b.shape)


def tiny_values_decide_among_values_of_every_size(rng, a, b):
    a, b = values_of_every_size(rng, a, b)
    a[:, 7], a[:, 8], b[:, ::3] = 2.0**-149 * rng.integers(1, 2**12, M), 2.0**60, 0
    b[7, ::3] = rng.uniform(1, 2, N // 3) * 2.0 ** (np.arange(N // 3) + 15)
    return a, b


def values_that_balancing_would_flush(rng, a, b):
    """The rows that are sampled ask for a shift that the first row cannot bear."""
    scales = 2.0 ** np.where(np.arange(K) % 2, 60, -60)
    a, b = a * scales, b / scales[:, None]
    a[0], b[:, 0] = uniform(rng, K) * 2.0**-85 * (scales > 1), 2.0**60 * (scales > 1)
    return a, b


def terms_that_cancel(rng, a, b):
    a *= powers(rng, 30, M, K)
    a[:, K // 2 :], b[K // 2 :] = -a[:, : K // 2], b[: K // 2]
    return a, b


def probabilities(rng, a, b):
    return np.exp(40 * a - 40), np.exp(40 * b - 40)


HARD_INPUTS = [
    tiny_values_beside_large_results,
    values_of_every_size,
    tiny_values_decide_among_values_of_every_size,
    values_that_balancing_would_flush,
    terms_that_cancel,
    probabilities,
    near_the_largest,
    results_near_the_largest,
    subnormal_times_huge,
    smallest_times_huge,
    results_that_underflow,
    scaled_rows_and_columns,
    scaled_along_k,
    every_value_its_own_scale,
    tiny_values_decide_in_a,
    tiny_values_decide_in_b,
    tiny_values_decide_in_both,
    tiny_values_decide_a_few_elements,
    tiny_values_that_scaling_flushes,
    zero_rows_and_columns,
]


@pytest.fixture(params=["as it chooses", "in bfloat16"])
def split(request, multiply):
    def in_bfloats(a, b, *transpose, **params):
        """A NaN in a further row leaves it no choice."""
        return multiply("gpu_split", np.vstack([a, a[:1] * np.nan]), b, *transpose, **params)[:-1]

    return in_bfloats if request.param == "in bfloat16" else partial(multiply, "gpu_split")


@pytest.mark.parametrize("transpose", ["none", "a", "b", "both"])
@pytest.mark.parametrize("harden", HARD_INPUTS)
def test_split_holds_hard_inputs(split, rng, harden, transpose):
    a, b = (x.astype(np.float32) for x in harden(rng, rng.uniform(-1, 1, (M, K)), rng.uniform(-1, 1, (K, N))))
    assert error(a, b, split(a, b, transpose)) <= 32


@pytest.mark.parametrize(("m", "n", "k"), SHAPES + LOPSIDED)
def test_split_takes_any_shape(split, rng, m, n, k):
    a, b = uniform(rng, m, k), uniform(rng, k, n)
    assert error(a, b, split(a, b)) <= 32


@pytest.mark.parametrize("cluster", [1, 2])
@pytest.mark.parametrize("tile_n", [128, 256])
def test_split_is_right_with_every_tiling(split, rng, tile_n, cluster):
    a, b = uniform(rng, 2500, 300), uniform(rng, 300, 3001)
    a[::197, 7], b[7, ::161] = 2.0**60, 0  # so that each has repairs to place
    assert error(a, b, split(a, b, TILE_N=tile_n, CLUSTER=cluster)) <= 32


@pytest.mark.parametrize("k", [1, 16, 33, 64, 500_000])
def test_split_holds_sums_that_do_not_cancel(split, rng, k):
    a, b = np.abs(uniform(rng, 20, k)), np.abs(uniform(rng, k, 20))
    # Only a few adds in 64 round, so it need not come near the worst case of k.
    assert error(a, b, split(a, b)) <= (max(32, k) if k <= 64 else 500)


def test_split_puts_infinities_and_nans_where_they_belong(multiply, rng):
    a, b = uniform(rng, M, K), uniform(rng, K, N)
    a[3, 5], a[40, 0], a[M - 1, K - 1] = np.inf, np.nan, -np.inf
    a[70, 1], a[70, 2] = np.inf, -np.inf
    b[9, 11], b[K - 1, N - 1] = np.inf, np.nan
    a[100], b[:, 200], b[5, 20] = 0, 0, 0  # zero times infinity
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None].astype(np.float64) * b).sum(axis=1)

    c = multiply("gpu_split", a, b)

    special = ~np.isfinite(expected)
    np.testing.assert_array_equal(c[special], expected[special])
    rows, columns = np.isfinite(a).all(axis=1), np.isfinite(b).all(axis=0)
    assert error(a[rows], b[:, columns], c[rows][:, columns]) <= 32


def test_split_keeps_the_sign_of_an_infinity_that_meets_tiny_values(multiply, rng):
    a, b = uniform(rng, M, K), uniform(rng, K, N)
    a[:, 3], b[3] = np.inf, np.sign(b[3]) * 2.0**-149
    np.testing.assert_array_equal(multiply("gpu_split", a, b), np.tile(np.sign(b[3]) * np.inf, (M, 1)))


def a_few_huge_columns(rng, a, b):
    a[:, ::100] *= 1e6
    return a, b


def softmax_by_noise(rng, a, b):
    return np.exp(5 * rng.standard_normal(a.shape)), b


def graded(rng, a, b):
    scales = rng.permutation(np.logspace(-9, 9, len(b)))
    return a * scales, b / scales[:, None]


def orthogonal(rng, a, b):
    q = np.linalg.qr(a)[0]
    return q, q.T


@pytest.mark.parametrize(
    ("harden", "keeps_float16"),
    [
        *((each, True) for each in (a_few_huge_columns, softmax_by_noise, graded, orthogonal)),
        (lambda rng, a, b: (np.tril(a), np.tril(b)), True),
        (tiny_values_that_scaling_flushes, False),
    ],
)
def test_split_keeps_to_float16_where_that_will_do(multiply, rng, harden, keeps_float16):
    a, b = (x.astype(np.float32) for x in harden(rng, *rng.uniform(-1, 1, (2, 1024, 1024))))
    c = multiply("gpu_split", a, b)
    a[-1, 0] = np.nan
    in_bfloats = multiply("gpu_split", a, b)
    assert error(a[:-1], b, c[:-1]) <= 32
    assert np.array_equal(c[:-16], in_bfloats[:-16]) != keeps_float16  # the last patch may be repaired


def test_a_call_of_split_leaves_nothing_for_the_next(builder, multiply, rng):
    import cupy

    a, b = uniform(rng, M, K), uniform(rng, K, N)
    expected = multiply("gpu_split", a, b)
    on_device = [cupy.empty(matrix.shape, np.float32) for matrix in (a, b, expected)]
    call = builder("matmul", "gpu_split", "float32").prepare(on_device, {})
    for harden in HARD_INPUTS:
        for inputs in (harden(rng, a.astype(float), b.astype(float)), (a, b)):
            if inputs[0].shape == a.shape:
                for array, matrix in zip(on_device, inputs, strict=False):
                    array.set(matrix.astype(np.float32))
                call()
        np.testing.assert_array_equal(on_device[2].get(), expected)


@pytest.mark.parametrize("transpose", ["none", "both"])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 3), (129, 257, 65), (300, 130, 1031)])
def test_split_repairs_every_patch(split, rng, m, n, k, transpose):
    a, b = uniform(rng, m, k) * np.float32(2.0**50), uniform(rng, k, n) * np.float32(2.0**50)
    a[:, 0] = b[1] = 2.0**-140
    assert error(a, b, split(a, b, transpose)) <= 32


def test_split_overflows_to_infinity(split):
    a, b = np.full((2, 3), 2.0**100, np.float32), np.array([[2.0**100, -(2.0**100), 1]] * 3, np.float32)
    np.testing.assert_array_equal(split(a, b), [[np.inf, -np.inf, 3 * 2.0**100]] * 2)


@pytest.mark.parametrize("size", [1024, 2048])
@pytest.mark.parametrize("kind", ["uniform", "normal", "positive"])
def test_split_is_as_accurate_as_cublas(split, multiply, rng, kind, size):
    shape = (2, size, size)
    values = rng.standard_normal(shape) if kind == "normal" else rng.uniform(-(kind == "uniform"), 1, shape)
    a, b = values.astype(np.float32)
    assert error(a, b, split(a, b)) <= error(a, b, multiply("gpu_cublas", a, b))


@pytest.mark.parametrize("cluster", [1, 2])
@pytest.mark.parametrize(("m", "n", "k"), [*SHAPES, (2, 3, 500_000), (2, 300_000, 3)])
def test_limbs_takes_any_shape(multiply, rng, m, n, k, cluster):
    a, b = (rng.integers(-(2**31), 2**31, shape, np.int32) for shape in [(m, k), (k, n)])
    np.testing.assert_array_equal(multiply("gpu_limbs", a, b, CLUSTER=cluster), wrapped_product(a, b))


def test_limbs_wraps_on_extreme_bytes(multiply, rng):
    k = 70_000  # enough for a single plane of 255s to pass 2^32
    extremes = np.array([0, 0xFF, 0x80, 0x7F], np.uint8)
    a, b = (rng.choice(extremes, (rows, 4 * columns)).view(np.int32) for rows, columns in [(9, k), (k, 9)])
    a[0], b[:, 0], a[1], b[:, 1] = -1, -1, -(2**31), 2**31 - 1
    np.testing.assert_array_equal(multiply("gpu_limbs", a, b), wrapped_product(a, b))
