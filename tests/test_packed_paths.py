"""omp_packed is exact, and stays inside its matrices, on every instruction set that this CPU can run."""

import functools
import itertools
import os
import subprocess
from pathlib import Path

import pytest

KERNEL = Path(__file__).parents[1] / "kernels" / "matmul" / "cpu" / "omp_packed.c"
COMPILER = ["cc", "-march=native"]

# Path: (the macro that it needs, the macro and flag of the wider path to switch off, its vector's bytes).
PATHS = {
    "avx512": ("__AVX512F__", None, None, 64),
    "avx2": ("__AVX2__", "__AVX512F__", "-mno-avx512f", 32),
    "portable": ("__STDC__", "__AVX2__", "-mno-avx2", 16),
}

# A program of its own, so that a stray access fails one test instead of ending pytest.
DRIVER = r"""
#include <stdint.h>
#include KERNEL

// A matrix that ends at an unreadable page, or starts at one. Floats are small integers, so that every
// order of summation is exact; int32 wraps.
static T* fenced(int64_t count, bool at_end) {
    const size_t page = sysconf(_SC_PAGESIZE), bytes = ceil_div(count * sizeof(T), page) * page;
    char* start = (char*)mmap(0, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE)) abort();
    T* values = at_end ? (T*)(start + bytes) - count : (T*)start;
    for (int64_t i = 0; i < count; i++) values[i] = (T)0.5 ? rand() % 9 - 4 : rand() - rand();
    return values;
}

// Alone, but told that another thread is idle: so it gives rows away, and takes them itself at once.
static void give_to_itself(Product p, T* c) {
    const Task task = {{0, p.m}, {0, p.n}, {0, p.k}, 0, c};
    const int64_t block = KC * ceil_div(p.n, LANES), own = block + BAND * BAND_STRIDE / LANES;
    if (!spare_rows(task, 0, ceil_div(p.k, KC), KC)) abort();
    multiply_part(p, task, &(Team){scratch(own * VECTOR_BYTES), block, own, 1});
}

int main(void) {
    printf("%d\n", VECTOR_BYTES);
    for (long m, n, k, threads; scanf("%ld %ld %ld %ld", &m, &n, &k, &threads) == 4;) {
        long wrong = 0;
        for (int at_end = 0; at_end < 2; at_end++) {
            T *a = fenced(m * k, at_end), *b = fenced(k * n, at_end), *c = fenced(m * n, at_end);
            omp_set_num_threads(max(threads, 1));
            if (threads) matmul(m, n, k, a, b, c);
            else give_to_itself((Product){m, n, k, a, b, TRANSPOSE_A, TRANSPOSE_B, TRANSPOSE_A ? m : k}, c);
            for (long row = 0; row < m; row++)
                for (long step = 0; step < k; step++)
                    for (long col = 0; col < n; col++)
                        c[row * n + col] -= a[TRANSPOSE_A ? step * m + row : row * k + step] *
                                            b[TRANSPOSE_B ? col * k + step : step * n + col];
            for (long i = 0; i < m * n; i++) wrong += c[i] != 0;
        }
        printf("%ld\n", wrong);
    }
}
"""

# With KC = 40 and NC = 80 these fall on and beside the edges of a vector, a tile and a block on every path.
EDGES = itertools.product(
    [1, 5, 6, 7, 13],
    [1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 79, 80, 81, 161],
    [1, 17, 40, 41, 83],
)
# Large enough to be shared out among threads along m, n, k and several at once, and to cross default blocks.
SHARED = [(301, 7, 530), (5, 1100, 520), (3, 5, 40001), (25, 35, 9001), (131, 150, 90), (13, 1700, 83)]
# One column or one row, shared out along and across the rows of the matrix.
SHARED += [(1031, 1, 1100), (11, 1, 100003), (1, 1, 400009), (1, 1100, 1031), (1, 100003, 11)]
CASES = [(*shape, 2) for shape in EDGES] + [(*shape, threads) for shape in SHARED for threads in (1, 3, 16)]
# Tall enough for rows to be given away to idle threads.
CASES += [(1303, 70, 330, threads) for threads in (0, 2, 3)]


@functools.cache
def native_macros():
    return subprocess.check_output([*COMPILER, "-dM", "-E", "-xc", os.devnull], text=True).split()


def check(folder, path, ctype, params, transposes=(0, 0), **environment):
    needed, wider, switch_off, vector_bytes = PATHS[path]
    if needed not in native_macros():
        pytest.skip(f"this CPU lacks {path}")
    flags = ["-O3", "-fopenmp", "-fwrapv", *([switch_off] if wider in native_macros() else [])]
    params = params | dict(zip(("TRANSPOSE_A", "TRANSPOSE_B"), transposes, strict=True))
    macros = [f'-DKERNEL="{KERNEL}"', f"-DT={ctype}", *(f"-D{key}={value}" for key, value in params.items())]
    program = folder / "driver"
    subprocess.run(
        [*COMPILER, *flags, *macros, "-xc", "-", "-o", program], input=DRIVER, text=True, check=True
    )

    width, *wrong = subprocess.check_output(
        [program],
        input="\n".join(" ".join(map(str, case)) for case in CASES),
        env=os.environ | {"OMP_WAIT_POLICY": "passive"} | environment,
        text=True,
        timeout=60,
    ).split()
    assert int(width) == vector_bytes
    assert [case for case, count in zip(CASES, wrong, strict=True) if int(count)] == []


def on_every_path(cases):
    """Only a thorough run has every case on every path. Any other has each case once, and each path once."""
    return [
        pytest.param(path, *case, marks=[] if row == column else pytest.mark.thorough)
        for row, path in enumerate(PATHS)
        for column, case in enumerate(cases)
    ]


@pytest.mark.parametrize(("path", "ctype"), on_every_path([["float"], ["double"], ["int32_t"]]))
def test_ragged_shapes_are_exact(tmp_path, path, ctype):
    check(tmp_path, path, ctype, {"KC": 40, "NC": 80})


@pytest.mark.thorough  # suite/test_shipped.py has each layout on this CPU's own path
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("ctype", "transposes"), [("int32_t", (1, 0)), ("float", (1, 1)), ("double", (0, 1))], ids=str
)
def test_transposed_operands_are_exact(tmp_path, path, ctype, transposes):
    check(tmp_path, path, ctype, {"KC": 40, "NC": 80}, transposes)


@pytest.mark.parametrize(("path", "ctype"), on_every_path([["double"], ["float"], ["int32_t"]]))
def test_blocks_so_wide_that_rows_of_a_are_copied(tmp_path, path, ctype):
    check(tmp_path, path, ctype, {"KC": 40, "NC": 2048})


def test_blocks_fitted_to_the_cache_with_fewer_threads_than_asked_for(tmp_path):
    check(tmp_path, "portable", "float", {"KC": 512, "NC": 0}, OMP_THREAD_LIMIT="2")
