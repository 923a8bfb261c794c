"""Products whose terms are arranged so that a fault cannot hide among them, however long the sums are.

A and B are gathered from short tables, and the reference takes few terms, so they cost nothing to store.
"""

import numpy as np

from gemmlab.model import Array, Problem
from gemmlab.operations import values
from gemmlab.operations.tiles import Lazy

# Nine products of integers up to 5 stay under 256, and so are exact even in bfloat16.
MOST_LEFT_OVER = 9
LARGEST_LEFT_OVER = 5


def single(problem: Problem, seed: list[int]) -> dict[str, Array]:
    """Each sum has one term that is not zero, so the rounding of its factors cannot average out."""
    (m, n, k), precision = problem.shape, problem.precision
    # From 0.5 to 1, so that a kernel which scales a block by its largest value loses nothing.
    table = (values.uniform((m + k - 1 + n,), precision.sums.name, "C", seed) + 3) / 4
    x, y = np.split(table.astype(precision.input.dtype), [m + k - 1])
    a = np.lib.stride_tricks.sliding_window_view(x, k)
    # Each column of B has one element. Steps of the golden ratio spread any run of them over all of k.
    depths = ((0.5 + 0.618034 * np.arange(n)) % 1 * k).astype(np.int64)
    b = Lazy(lambda rows, columns: (np.arange(*rows.indices(k))[:, None] == depths[columns]) * y[columns])
    product = Lazy(lambda rows, columns: a[rows, depths[columns]] * y[columns].astype(np.float64))
    return {"a": a, "b": b, "reference": product, "scale": product}


def cancelling(problem: Problem, bound: int, seed: list[int]) -> dict[str, Array]:
    """All but a few terms cancel in pairs, which lie at random along k and have factors from 1 to `bound`.

    No term is zero, so any that is lost changes C. Partial sums grow with `bound`, and C is right only if each
    of them is kept whole.
    """
    m, n, k = problem.shape
    left_over = min(k, MOST_LEFT_OVER - (MOST_LEFT_OVER - k) % 2)
    pairs = (k - left_over) // 2
    places = np.argsort(np.random.PCG64([*seed, 0]).random_raw(k), kind="stable")
    is_paired = places >= left_over
    twin = np.where(is_paired, (places - left_over) % max(1, pairs), places)
    sign = np.where(places < left_over + pairs, 1, -1).astype(np.int8)

    def factors(size: int, stream: int) -> Array:
        """Indexed by a place along k, it gives `size` factors."""
        table = np.concatenate([
            _nonzero(size + left_over, LARGEST_LEFT_OVER, [*seed, stream]),
            _nonzero(size + pairs, bound, [*seed, stream + 1]),
        ])  # fmt: skip
        windows, starts = (
            np.lib.stride_tricks.sliding_window_view(table, size),
            twin + is_paired * (size + left_over),
        )
        return Lazy(lambda depths, across: windows[starts[depths], across])

    of_a, of_b, rest = factors(m, 1), factors(n, 3), np.flatnonzero(~is_paired)
    return {
        "a": Lazy(lambda rows, depths: of_a[depths, rows].T),
        "b": Lazy(lambda depths, columns: of_b[depths, columns] * sign[depths, None]),
        # Not by BLAS, which would start threads within each of the threads that check.
        "reference": Lazy(
            lambda rows, columns: np.einsum(
                "pi,pj->ij", of_a[rest, rows], of_b[rest, columns], dtype=np.float32
            )
        ),
    }


def extreme(problem: Problem) -> dict[str, Array]:
    """Sums of int8's largest products, all of one sign. Any format narrower than int32 overflows or rounds."""
    m, n, k = problem.shape
    x, y = (np.resize(np.array([-128, 127, -127, 125, -123], np.int32), size) for size in (m, n))
    # As many as int32 holds. The number is odd, so that the sums of odd products end in a bit that is set.
    count = min(k - 1 + k % 2, 2**17 - 1)
    is_used = np.arange(k) < count
    return {
        "a": Lazy(lambda rows, depths: np.outer(x[rows], is_used[depths])),
        "b": np.broadcast_to(y, (k, n)),
        "reference": Lazy(lambda rows, columns: np.outer(x[rows], count * y[columns])),
    }


def _nonzero(count: int, bound: int, seed: list[int]) -> Array:
    raw: Array = np.random.PCG64(seed).random_raw(count)
    drawn = (raw % (2 * bound)).astype(np.int16) - bound
    return (drawn + (drawn >= 0)).astype(np.int8)
