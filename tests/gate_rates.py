"""How often `bench --at-least 0.95` fails an identical kernel, and one that takes 15% longer, beside a drifting load.

    python tests/gate_rates.py [--runs 20] [--budget 0.8] [--threads 1]

Each run has three new processes: a kernel, its copy, and a copy that computes 15% of its rows twice.
It measures five shapes, so 20 runs give 100 pairs of each kind.
The exit status is 1 if over 2% of the copies fail, or under 95% of the slower ones.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from gemmlab.catalog import Catalog
from gemmlab.study.bench import run_bench
from gemmlab.study.config.model import resolve
from gemmlab.system.lifetime import die_with_parent

KERNEL = """// /// kernel
// operation = "matmul"
// ///
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    for (int64_t turn = 0; turn < m * PERCENT / 100; turn++) {
        const int64_t row = turn % m;
        for (int64_t col = 0; col < n; col++) c[row * n + col] = 0;
        for (int64_t step = 0; step < k; step++)
            for (int64_t col = 0; col < n; col++) c[row * n + col] += a[row * k + step] * b[step * n + col];
    }
}
"""
PERCENTS = {"old": 100, "same": 100, "slower": 115}
SHAPES = [[100, 128, k] for k in (64, 96, 128, 192, 256)]
LOAD_PERIOD_SECONDS = 3


def drifting_load(parent):
    """Copies memory for a share of each 20 ms, which drifts between none and 60%."""
    die_with_parent(parent)
    data = np.zeros(2**20)
    while True:
        share = 0.3 + 0.3 * math.sin(2 * math.pi * time.monotonic() / LOAD_PERIOD_SECONDS)
        end = time.monotonic() + 0.02 * share
        while time.monotonic() < end:
            data += 1
        time.sleep(0.02 * (1 - share))


def measure(folder, budget, threads):
    experiment = {"kernels": list(PERCENTS), "shapes": SHAPES}
    config = resolve(
        {"budget": budget, "threads": threads, "experiments": {"gate": experiment}}, Catalog([folder])
    )
    with mock.patch("gemmlab.measure.job.add_caveats"):  # the probes come after all timing
        table, _ = run_bench(config, lambda cases, turns: None, keep_result=False, at_least=0.95)
    assert set(table.status) == {"ok"}, list(table.detail)
    return [rows.set_index("kernel") for _, rows in table.groupby("k")]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--budget", type=float, default=0.8)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    load = multiprocessing.get_context("fork").Process(target=drifting_load, args=[os.getpid()], daemon=True)
    load.start()
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        for name, percent in PERCENTS.items():
            Path(folder, f"{name}.c").write_text(KERNEL.replace("PERCENT", str(percent)))
        for number in range(1, options.runs + 1):
            for table in measure(Path(folder), options.budget, options.threads):
                tables.append(table)
                intervals = ("{:.3f} ({:.3f} to {:.3f})".format(*each) for each in table.paired_speedup[1:])
                print(number, f"{table.samples['old']} pairs", *intervals, sep="  ", flush=True)
    load.terminate()

    rates = [table.gflops["old"] for table in tables]
    print(f"The first kernel ran at {min(rates):.0f} to {max(rates):.0f} GFLOP/s.")
    print(f"The load average is {os.getloadavg()[1]:.1f}.")
    failed = {}
    for name in ("same", "slower"):
        failed[name] = sum(bool(table.too_slow[name]) for table in tables)
        speedups = [table.speedup[name] for table in tables]
        print(
            f"{name}: {failed[name]} of {len(tables)} failed. The ratio of the medians was "
            f"{statistics.median(speedups):.3f}, and under 0.95 in {sum(each < 0.95 for each in speedups)}."
        )
    return failed["same"] > 0.02 * len(tables) or failed["slower"] < 0.95 * len(tables)


if __name__ == "__main__":
    sys.exit(main())
