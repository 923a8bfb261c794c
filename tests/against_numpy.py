"""Time gemmlab.matmul against NumPy on the CPU, over a seeded random draw of shapes, types and layouts.

    python tests/against_numpy.py [PRODUCTS] [SEED]

It fails if any product takes more than 1.1 times NumPy's time plus 5 µs. NumPy is asked for the same result: a narrow
type is summed wide into a wider `out`, and bfloat16's product is rounded to bfloat16.
"""

import math
import sys
import time
from collections import defaultdict

import ml_dtypes
import numpy as np

import gemmlab

FACTOR, SECONDS, ATTEMPTS = 1.1, 5e-6, 4
MOST_MULTIPLY_ADDS, MOST_ELEMENTS = 2**25, 2**23
# The type of A and B, and that of `out`.
TYPES = [
    *(
        (name, None)
        for name in ("float32", "float64", "complex64", "int64", "bool", "float8_e4m3fn", "bfloat16")
    ),
    *((name, out) for name in ("int32", "int8", "float16") for out in (None, name)),
    *(("int8", "int32"), ("float16", "float32"), ("bfloat16", "float32"), ("float32", "float32")),
]
LAYOUTS = {
    "rows": lambda x: x,
    "transposed": np.asfortranarray,
    "every second column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "some columns": lambda x: np.repeat(x, 2, axis=1)[:, : x.shape[1]],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
}


def draw_shape(random):
    """Half are extreme, and half lie about the sizes at which gemmlab takes over."""
    least, most = (0, 23) if random.random() < 0.5 else (2.5, 11)
    while True:
        m, n, k = (int(2**power) for power in random.uniform(least, most, 3))
        if m * n * k <= MOST_MULTIPLY_ADDS and max(m * k, k * n, m * n) <= MOST_ELEMENTS:
            return m, n, k


def draw_matrix(random, shape, dtype):
    if dtype.startswith("int"):
        largest = 2 ** int(random.choice([3, 12, 31]))
        return random.integers(-largest, largest, shape).astype(dtype)
    return (random.standard_normal(shape, "float32") / 8).astype(dtype)


def draw_product(random):
    (m, n, k), (dtype, of_out) = draw_shape(random), TYPES[random.integers(len(TYPES))]
    layouts = [str(each) for each in random.choice(list(LAYOUTS), 2)]
    a, b = (
        LAYOUTS[x](draw_matrix(random, shape, dtype))
        for x, shape in zip(layouts, [(m, k), (k, n)], strict=True)
    )
    form = random.choice(["matrices", "Gram", "vector", "stack"], p=[0.7, 0.1, 0.1, 0.1])
    if form == "Gram" and m * m * k <= MOST_MULTIPLY_ADDS and m * m <= MOST_ELEMENTS:
        b = a.T
    elif form == "vector":
        b = b[:, 0]
    elif form == "stack":
        a = np.stack([a, a])
    out = of_out and np.empty(a.shape[:-1] + b.shape[1:], of_out)
    return (
        ":".join(filter(None, (dtype, of_out))),
        f"{a.shape} {layouts[0]} by {b.shape} {layouts[1]}",
        a,
        b,
        out,
    )


def by_numpy(a, b, out):
    if out is not None and out.dtype != a.dtype:
        return lambda: np.matmul(a, b, out=out, dtype=out.dtype)
    if out is None and a.dtype == ml_dtypes.bfloat16:
        return lambda: np.matmul(a, b).astype(a.dtype)
    return lambda: np.matmul(a, b, out=out)


def is_within(ours, numpys):
    return ours <= FACTOR * numpys + SECONDS


def best_times(*calls):
    """They take turns, at least five each."""
    best, start = [math.inf] * len(calls), time.perf_counter()
    for turn in range(100):
        for index in range(len(calls))[:: 1 if turn % 2 else -1]:
            before = time.perf_counter()
            calls[index]()
            best[index] = min(best[index], time.perf_counter() - before)
        if turn >= 4 and time.perf_counter() - start > 0.01:
            break
    return best


def main(products=1000, seed=0):
    random, ratios, late, repeats = np.random.default_rng(seed), defaultdict(list), 0, 0
    for _ in range(products):
        dtype, what, *arrays = draw_product(random)
        # On a shared machine even NumPy differs from itself by more than a tenth, but not every time.
        for _ in range(ATTEMPTS):
            ours, numpys = best_times(lambda given=arrays: gemmlab.matmul(*given), by_numpy(*arrays))
            if is_within(ours, numpys):
                break
            repeats += 1
        ratios[dtype].append((ours / numpys, ours / (FACTOR * numpys + SECONDS)))
        if not is_within(ours, numpys):
            late += 1
            print(f"{dtype} {what}: {ours * 1e6:.0f} µs, and NumPy {numpys * 1e6:.0f} µs")
    print(f"{'type':18} products  least and median of our time over NumPy's  most of the time allowed")
    for dtype, pairs in sorted(ratios.items()):
        own, shares = np.transpose(pairs)
        print(f"{dtype:18} {len(own):8} {own.min():10.3f} {np.median(own):10.3f} {shares.max():46.2f}")
    print(
        f"{late} of {products} products took too long in all {ATTEMPTS} attempts. Attempts that failed: {repeats}."
    )
    return bool(late)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
