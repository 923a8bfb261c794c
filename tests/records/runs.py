"""Small records, made up."""

from gemmlab.model import Cpu, Gpu, Machine
from gemmlab.records.format import (
    ExperimentInfo,
    KernelInfo,
    Manifest,
    Measurement,
    Record,
    Settings,
)
from gemmlab.records.store import Run

CPU = Cpu("A CPU", "AVX2", cores=4, memory_gib=16)
GPU = Gpu("A GPU", "9.0", 132, memory_gib=80, l2_bytes=1, clock_mhz=1000, gbytes_per_s=3000)


def row(*samples, status="ok", size=10, point=None, **fields):
    fields |= {"dtype": "float32", "shape": (size,) * 3, "point": point or {}, "params": point or {}}
    return Measurement(flops=4 * 10**9, bytes=10**9, status=status, samples=list(samples), **fields)


def record(name, *rows, cpu=CPU, gpu=None, scope="device", defaults=None, threads=4):
    return Record(
        gemmlab="0",
        created="2026-01-01T00:00:00+00:00",
        fingerprint="",
        experiment="test",
        operation="matmul",
        round=1,
        kernel=KernelInfo(
            name,
            "gpu" if gpu else "cpu",
            scope,
            False,
            defaults or {},
            "",
            "",
            {},
            runtime="cuda" if gpu else "cpu",
        ),
        machine=Machine(cpu, gpu, {}),
        settings=Settings(seed=0, threads=threads, timeout=60, budget=1),
        measurements=list(rows),
    )


def run(*records, baseline=None, sweep=None):
    experiment = ExperimentInfo("test", "matmul", "float32", baseline, sweep or {})
    names = [f"{number}.json" for number in range(len(records))]
    manifest = Manifest(machine="box", command="", config={}, experiments=[experiment], records=names)
    return Run(manifest, list(records), [])


def search(winner, trials):
    """A run that searches U. `trials` has the status at each value, and `winner` may be None."""
    rows = [row(1, status=status, point={"U": u}, trial=u) for u, status in trials.items()]
    return run(record("k", *rows, row(1, point={"U": winner}) if winner else row(status="skipped")))
