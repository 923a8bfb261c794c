"""Put a kernel through the harness as a run does, from the config to the record."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gemmlab.catalog import Catalog
from gemmlab.measure.job import run_jobs
from gemmlab.model import Precision, Problem
from gemmlab.operations import OPERATIONS
from gemmlab.study.config.model import resolve
from gemmlab.study.inspection import Inspector
from gemmlab.study.plan import plan_jobs

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


def run_study(folder, **config):
    """`gemmlab run`, briefly and on the CPU. Gives the run's folder and its rows."""
    quick = {
        "machine": "here",
        "budget": 0.01,
        "roofs": False,
        "devices": "cpu",
        "figures": {"formats": "svg"},
    }
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(json.dumps(quick | config))
    subprocess.run([sys.executable, "-m", "gemmlab", "run"], cwd=folder, check=True)
    return folder / "results/here", pd.read_csv(folder / "results/here/results.csv")


def problem(operation, shape, dtype="float32", *layout_and_values, **options):
    operation = OPERATIONS[operation].with_options(options)
    return Problem(operation, Precision.parse(dtype), fit(operation, shape), *layout_and_values)


def fit(operation, shape):
    """m, n and k do for any operation."""
    return tuple(shape) if len(shape) == len(operation.dimensions) else operation.shape_like(*shape)


def inspector(kernel, scratch, dtype="float32", capability="9.0"):
    """A builder that needs no GPU."""
    builder = Inspector(kernel, Catalog().kernels[kernel.header.operation], Precision.parse(dtype), scratch)
    builder.gpu_architecture = capability
    return builder


def plan(folder, host, kernel, shapes=(), *, dtype="float32", files=(), sweep=None, **settings):
    """`kernel` is a file, and `files` are A and B as arrays."""
    catalog = Catalog(map(Path, settings.get("kernel_dirs", [])))
    found = catalog.add(kernel)
    experiment = {"operation": found.header.operation, "dtype": [dtype], "kernels": [found.name]}
    experiment |= {"sweep": {name: list(values) for name, values in (sweep or {}).items()}}
    experiment |= {key: [settings.pop(key)] for key in ("transpose", "values") if key in settings}
    experiment |= {"options": settings.pop("options", {})}
    experiment |= {"shapes": shapes} if shapes else {}
    for name, matrix in zip("ab", files, strict=False):
        np.save(folder / f"{name}.npy", matrix)
        experiment.setdefault("files", {})[name] = str(folder / f"{name}.npy")
    given = {"results": str(folder), "budget": 0.01, "experiments": {"test": experiment}} | settings
    return plan_jobs(resolve(given, catalog), host)


def measure(folder, host, kernel, shapes=(), **options):
    """The rows of one kernel. Its log is `folder / "kernel.log"`."""
    (record,) = run_jobs(plan(folder, host, kernel, shapes, **options), host, lambda _: folder / "kernel.log")
    return record.measurements
