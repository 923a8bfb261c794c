import json

import pytest

from gemmlab.runtimes.cpu.threads import choose_cores
from suite.harness import measure

KERNEL = """# /// kernel
# operation = "add"
# device = "cpu"
# ///
import json
import os
from pathlib import Path

import numpy as np
import threadpoolctl

from gemmlab.kernel import compile

(blas,) = (info["num_threads"] for info in threadpoolctl.threadpool_info() if info["user_api"] == "blas")
others = [int(task.name) for task in Path("/proc/self/task").iterdir() if int(task.name) != os.getpid()]
seen = {"blas": blas, "blas workers": sorted(sorted(os.sched_getaffinity(thread)) for thread in others)}

ids = np.zeros(1024, np.int32)
count = compile("team.h").team(np.ctypeslib.as_ctypes(ids))
seen["openmp"] = [sorted(os.sched_getaffinity(thread)) for thread in ids[:count]]
print(json.dumps(seen))


def prepare(a, b, c):
    return lambda: np.add(a, b, out=c)
"""

TEAM = """#include <omp.h>
int gettid(void);

int team(int* ids) {
    int count;
#pragma omp parallel
    {
        ids[omp_get_thread_num()] = gettid();
#pragma omp single
        count = omp_get_num_threads();
    }
    return count;
}
"""

UNHELPFUL = {
    "OMP_NUM_THREADS": "7",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",
    "OMP_MAX_ACTIVE_LEVELS": "0",
    "OMP_PROC_BIND": "false",
    "GOMP_CPU_AFFINITY": "0",
}


@pytest.mark.parametrize("threads", [1, 2])
def test_openmp_and_blas_get_the_same_pinned_threads(threads, tmp_path, host, monkeypatch):
    if threads > host.cpu.cores:
        pytest.skip("too few cores")
    for name, value in UNHELPFUL.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "team.h").write_text(TEAM)
    (kernel := tmp_path / "watching.py").write_text(KERNEL)
    (row,) = measure(tmp_path, host, kernel, [8], threads=threads)
    assert (row.status, row.detail) == ("ok", "")
    places = [[core] for core in choose_cores(threads)]
    seen = json.loads((tmp_path / "kernel.log").read_text().splitlines()[0])
    assert seen == {"blas": threads, "blas workers": places[1:], "openmp": places}


POOL_FOR_EACH_SHAPE = """# /// kernel
# operation = "add"
# device = "cpu"
# ///
import threading
import numpy as np

def prepare(a, b, c):
    threading.Thread(target=threading.Event().wait, name="pool", daemon=True).start()
    print(len(a), sum(thread.name == "pool" for thread in threading.enumerate()), flush=True)
    return lambda: np.add(a, b, out=c)
"""


def test_a_kernel_that_starts_a_pool_for_each_shape_is_timed_beside_no_earlier_one(tmp_path, host):
    (kernel := tmp_path / "pools.py").write_text(POOL_FOR_EACH_SHAPE)
    rows = measure(tmp_path, host, kernel, [8, 9], threads=1)
    assert [(row.status, len(row.conformance_shapes) > 2) for row in rows] == [("ok", True)] * 2
    lines = (tmp_path / "kernel.log").read_text().splitlines()
    assert [next(line for line in lines if line.startswith(f"{size} ")) for size in (8, 9)] == ["8 1", "9 1"]
