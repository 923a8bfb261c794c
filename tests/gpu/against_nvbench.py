"""Check gemmlab's GPU clock against NVBench's: `pip install cuda-bench`, then run this file on a quiet GPU.

Both time the same callables on the same kind of values, with a cold cache. Exits 1 if any pair differs by
more than 2% above 100 µs, or by more than 1.5 µs below. Arguments choose some of the kernels.

At the power cap a kernel's time depends on the pauses between its calls, and `bench` pauses to check each one.
There gemmlab's clock is also run without those pauses, as NVBench's is, and that time must agree.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cupy
from cuda import bench

from gemmlab.catalog import Catalog
from gemmlab.model import Precision
from gemmlab.operations import OPERATIONS, values
from gemmlab.runtimes import RUNTIMES
from gemmlab.runtimes.cuda.nvml import POWER_CAP
from gemmlab.toolchains.builder import Builder

CASES = {
    "matmul": (["gpu_cublas", "gpu_registers", "gpu_split"], [256, 1024, 4096]),
    "add": (["gpu_cupy", "gpu_vectorized"], [256, 2048, 8000]),
}
SECONDS = 0.6


def gemmlab_seconds(scratch):
    for operation, (names, sizes) in CASES.items():
        if not (chosen := [name for name in names if name in (sys.argv[1:] or names)]):
            continue
        command = [sys.executable, "-m", "gemmlab", "bench", *chosen, f"--operation={operation}"]
        command += ["--budget=0.5", *(f"--shape={size}" for size in sizes)]
        subprocess.run([*command, "--csv", scratch / "rows.csv"], check=True, stdout=subprocess.DEVNULL)
        for row in csv.DictReader((scratch / "rows.csv").read_text().splitlines()):
            if row["status"] == "ok":
                yield (operation, row["kernel"], int(row["m"])), float(row["seconds"])


def without_pauses(device, call):
    clock, end, samples = device.clock(call), time.perf_counter() + SECONDS, []
    while time.perf_counter() < end:
        samples.append(clock.sample())
    return statistics.median(samples)


def nvbench_seconds(cases, scratch):
    """Each with gemmlab's time under the same load, if that reached the power cap."""
    at_the_cap = {}

    def measure(state):
        operation, name, size = cases[state.get_int64("case")]
        kernels, order = Catalog().kernels[operation], OPERATIONS[operation].order
        arrays = [cupy.asarray(values.uniform((size, size), "float32", order, [seed])) for seed in range(3)]
        builder = Builder(
            kernels[name], kernels, Precision.parse("float32"), Path(tempfile.mkdtemp(dir=scratch))
        )
        call = builder.prepare(arrays, {})
        device = RUNTIMES["cuda"].open(False, lambda path, precision: builder.helper(path, {}, precision))
        (observer,) = device.observers()
        with cupy.cuda.Stream.from_external(state.get_stream()):
            call()
            cupy.cuda.Device().synchronize()
            state.exec(lambda launch: call(), batched=False)
        if POWER_CAP in (observer.throttle_reasons() or ()):
            time.sleep(2)  # so that both start from a rested GPU
            at_the_cap[state.get_int64("case")] = without_pauses(device, call)

    bench.register(measure).add_int64_axis("case", list(range(len(cases))))
    output = scratch / "nvbench.json"
    bench.run_all_benchmarks(["nvbench", "--timeout", str(SECONDS), "--quiet", "--json", str(output)])
    for case, state in enumerate(json.loads(output.read_text())["benchmarks"][0]["states"]):
        summaries = {summary["tag"]: summary for summary in state["summaries"]}
        summary = summaries.get("nv/cold/time/gpu/median") or summaries["nv/cold/time/gpu/mean"]
        yield float(summary["data"][0]["value"]), at_the_cap.get(case)


def main():
    with tempfile.TemporaryDirectory() as folder:
        ours = dict(gemmlab_seconds(Path(folder)))
        theirs = list(nvbench_seconds(list(ours), Path(folder)))
    print("| Operation | Kernel | n | gemmlab (µs) | NVBench (µs) | Difference |\n|---|---|--:|--:|--:|--:|")
    agreed = []
    for (case, seconds), (other, capped) in zip(ours.items(), theirs, strict=True):
        gap, long = (capped or seconds) - other, other > 100e-6
        agreed.append(abs(gap) <= (0.02 * other if long else 1.5e-6))
        difference = f"{gap / other:+.1%}" if long else f"{gap * 1e6:+.1f} µs"
        own = f"{seconds * 1e6:.1f}" + (f", without pauses {capped * 1e6:.1f}" if capped else "")
        print("|", " | ".join(map(str, (*case, own, f"{other * 1e6:.1f}", difference))), "|")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
