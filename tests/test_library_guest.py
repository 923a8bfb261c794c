"""gemmlab.matmul neither hangs nor ends the program that calls it, and leaves it as it was."""

import os
import subprocess
import sys

import pytest

OPENING = """
import gemmlab, sys
assert "numpy" not in sys.modules
import ctypes, multiprocessing, os, resource, threading
import numpy as np, psutil, threadpoolctl
a = np.ones((300, 300), "float32")
"""
KERNEL = """// /// kernel
// operation = "matmul"
// flags = %s
// ///
#include <fenv.h>
#include <omp.h>
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) { %s; }
"""


def printed_by(program, folder, **environment):
    command, environment = [sys.executable, "-c", OPENING + program], os.environ | environment
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=100).split()


FORKS = """
def ours():
    return gemmlab.matmul(a, a, kernel="omp_packed").min()
def programs_own():
    return ctypes.CDLL("./own.so").team()
%s()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(%s).get(30))
"""


@pytest.mark.parametrize(
    ("before", "after", "printed"),
    [("ours", "ours", "300.0"), ("programs_own", "ours", "300.0"), ("ours", "programs_own", "2")],
)
def test_openmp_on_both_sides_of_a_fork(tmp_path, before, after, printed):
    source = (
        'int team(void) { int size = 0; _Pragma("omp parallel reduction(+: size)") size++; return size; }'
    )
    build = ["cc", "-fopenmp", "-fPIC", "-shared", "-xc", "-", "-o", tmp_path / "own.so"]
    subprocess.run(build, input=source, text=True, check=True)
    assert printed_by(FORKS % (before, after), tmp_path, OMP_NUM_THREADS="2") == [printed]


DURING_A_CALL = """
has_begun, may_end = threading.Event(), threading.Event()
np.matmul = lambda *given, out: (has_begun.set(), may_end.wait())
threading.Thread(target=gemmlab.matmul, args=(a, a, None, "cpu_numpy")).start()
has_begun.wait()
try:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(gemmlab.matmul, (a, a, None, "omp_packed")).get(30).min())
finally:
    may_end.set()
"""


def test_a_fork_while_another_thread_is_in_a_kernel(tmp_path):
    assert printed_by(DURING_A_CALL, tmp_path) == ["300.0"]


STATE = """
def state():
    return np.float32(1e-40) * np.float32(1.5), np.float32(1) / np.float32(3), os.sched_getaffinity(0)
before, tiny = state(), np.full((1, 1), 1e-40, "float32")
products = [gemmlab.matmul(tiny, a[:1, :1], kernel="k.c").tobytes() for _ in range(2)]
print(repr(state()) == repr(before), len(set(products)))
"""


@pytest.mark.parametrize(
    ("flags", "statement", "environment"),
    [
        (["-ffast-math"], "", {}),
        ([], "", {"CC": "cc -Ofast"}),
        ([], "fesetround(FE_DOWNWARD)", {}),
        ([], '_Pragma("omp parallel") omp_get_wtime()', {"OMP_PROC_BIND": "true"}),
    ],
    ids=["fast-math", "CC", "rounding", "affinity"],
)
def test_a_kernel_changes_no_state_of_the_callers_thread(tmp_path, flags, statement, environment):
    (tmp_path / "k.c").write_text(KERNEL % (flags, f"*c = *a * *b; {statement}"))
    assert printed_by(STATE, tmp_path, **environment) == ["True", "1"]


LIMITED = """
print(gemmlab.matmul(a, a, kernel="k.c")[0, 0])
with threadpoolctl.threadpool_limits(3, "openmp"):
    print(gemmlab.matmul(a, a, kernel="k.c")[0, 0])
"""


def test_a_kernel_has_as_many_threads_as_the_caller_allows(tmp_path):
    (tmp_path / "k.c").write_text(KERNEL % ([], "*c = omp_get_max_threads()"))
    assert printed_by(LIMITED, tmp_path, OMP_NUM_THREADS="5") == ["5.0", "3.0"]


SHORT_OF_MEMORY = """
dtype, m, k, kernel, megabytes = %r
a, b = np.ones((k, m), dtype).T, np.ones((k, 600), dtype)
if a.dtype == "float32":
    gemmlab.matmul(a[:300, :300].copy().T, b[:300], kernel=kernel)  # which has the BLAS make its buffers
gemmlab.matmul
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (megabytes << 20), -1))
try:
    print(gemmlab.matmul(a, b, kernel=kernel).min())
except MemoryError:
    print("MemoryError")
"""


@pytest.mark.parametrize(
    ("dtype", "m", "k", "kernel", "megabytes", "printed"),
    [
        ("float32", 1000, 20_000, None, 20, "20000.0"),
        ("float32", 1000, 20_000, "omp_packed", 20, "MemoryError"),
        ("int32", 100, 100, None, 4, "100"),
        ("float16", 100, 100, None, 4, "100.0"),
    ],
)
def test_with_little_memory_left(tmp_path, dtype, m, k, kernel, megabytes, printed):
    program = SHORT_OF_MEMORY % ((dtype, m, k, kernel, megabytes),)
    assert printed_by(program, tmp_path) == [printed]


RESIDENT = """
a, b = np.ones((8000, 4000), "float32").T, np.ones((8000, 300), "float32")
gemmlab.matmul(a[:9, :9].copy().T, b[:9], kernel="omp_packed")
before = psutil.Process().memory_info().rss
gemmlab.matmul(a, b, kernel="omp_packed")
print((psutil.Process().memory_info().rss - before) / a.nbytes)
"""


def test_no_copy_of_a_transposed_matrix_stays(tmp_path):
    assert float(*printed_by(RESIDENT, tmp_path, OMP_NUM_THREADS="2")) < 0.5
