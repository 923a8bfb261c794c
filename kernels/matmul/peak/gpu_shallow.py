"""One fetch and then only stores, for a k so small that writing C takes most of the time.

The other kernels are built around a long loop over k, and their tiles of C are powers of two. With a k of a few
dozen that loop never gets going, and a C of 14 columns leaves most of each tile's threads with nothing to write.
Here a block asks for all that it needs of A and B at once, so it waits for the memory only once, and several
blocks share a multiprocessor, so that some write while others wait. The threads stand in any rectangle that
fits C. If that spans whole rows, the block reads one unbroken piece of A and writes one of C.

If C is low and wide, B is the large operand. A tile then has all of C's rows where it can, and where it cannot,
the blocks that read the same columns of B run together, so that the memory sends those once.
"""

# /// kernel
# operation = "matmul"
# device = "gpu"
# dtypes = ["float32"]
# compute_capability = ">=8.0"
# uses = ["_launch.py", "shallow.cuh"]
# ///

import numpy as np
from _launch import Launch, ceil_div, multiprocessors, run_length

from gemmlab.kernel import Array, Call, compile

DEEPEST = 64  # of a slab
THREADS = 128  # at most
MOST_OF_A = 6144  # elements in a block's shared memory


def choose(m: int, n: int, pitch: int) -> tuple[int, int, int, int]:
    """`down` x `across` threads, each with `rows` x `columns` sums.

    A thread has as many rows as leave enough threads for the GPU, and room for several blocks' A.
    """
    columns = 4 if n % 4 == 0 else 2 if n > 48 else 1
    if columns < 4 and m * n >= 2**22 and pitch > 4:  # fewer reads of shared memory, for stores further apart
        columns *= 2
    across = ceil_div(n, columns)
    if 28 < across < 32 or across > 40:  # a warp to a row
        across = 32
    down = min(THREADS // across, m)
    most = min(m * n / 512 / multiprocessors(), MOST_OF_A / down / pitch, m / down)
    rows = max(rows for rows in (1, 2, 4, 8) if rows == 1 or rows <= most)
    return down, across, rows, columns


def is_wide(m: int, n: int) -> bool:
    return 6 < m <= 256 and n >= 2048


def choose_for_wide(m: int, n: int) -> tuple[int, int, int, int]:
    """As `choose`, but the rows of C are dealt out evenly, so that no tile is mostly empty."""
    down = 4 if 16 < m <= 32 else 2
    even = ceil_div(m, down * ceil_div(m, down * 8))
    most = min(even, max(2, m * n / 512 / multiprocessors()))
    columns = 4 if n % 4 == 0 or m * n >= 2**21 else 2
    return down, THREADS // down, max(rows for rows in (2, 4, even) if rows <= most), columns


def prepare(a: Array, b: Array, c: Array) -> Call:
    (m, k), n = a.shape, b.shape[1]
    depth = ceil_div(k, 4 * ceil_div(k, DEEPEST)) * 4
    pitch = depth | 4  # an odd number of quads, which puts adjacent rows of A in different banks
    down, across, rows, columns = choose_for_wide(m, n) if is_wide(m, n) else choose(m, n, pitch)
    height, width = down * rows, across * columns
    multiply = compile(
        "shallow.cuh",
        MOST_THREADS=THREADS,
        DOWN_FIRST=int(is_wide(m, n)),
        ROWS=rows,
        COLUMNS=columns,
        A_RUN=run_length(a),
        B_RUN=min(run_length(b), run_length(c)) if columns % 4 == 0 else 1,
    ).get_function("multiply")
    sizes = map(np.int32, (m, n, k, down, across, depth, pitch))
    blocks, shared_bytes = ceil_div(m, height) * ceil_div(n, width), 4 * (height * pitch + depth * width)
    return Launch(multiply, (*sizes, a, b, c), blocks, down * across, shared_bytes)
