"""`threads`, `compiler` and `flags` reach the kernel, its rows and its figure."""

import dataclasses
import math

import pytest

from gemmlab.measure.dependencies import Present
from gemmlab.measure.job import run_jobs
from gemmlab.model.style import Style
from gemmlab.records.table import results_table
from gemmlab.report.figures.theme import themed
from gemmlab.report.terminal import print_rows
from report import synthetic
from report.test_figures import drawings, layout_faults
from suite.harness import plan

# It ends its worker at once, and its last words say how it was built and started.
TELLS = """// /// kernel
// operation = "matmul"
// ///
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    fprintf(stderr, "saw %d %d %d\\n", omp_get_max_threads(), BY_COMPILER, BY_FLAG);
    _Exit(1);
}
"""


def test_each_axis_reaches_the_kernel(tmp_path, host):
    (tmp_path / "tells.c").write_text(TELLS)
    most, compilers = min(2, host.cpu.cores), ["cc -DBY_COMPILER=7", "cc -DBY_COMPILER=8"]
    sweep = {
        "threads": [1, most, 100_000],
        "compiler": compilers,
        "flags": ["-DBY_FLAG=3", "-O1 -DBY_FLAG=4"],
    }
    (job,) = plan(tmp_path, host, tmp_path / "tells.c", [8], sweep=sweep, threads=1)
    job = dataclasses.replace(job, cases=(job.cases[0], job.cases[-5], job.cases[-1]))
    (record,) = run_jobs([job], host, lambda _: tmp_path / "log")
    first, second, too_many = record.measurements
    assert "saw 1 7 3" in first.detail and f"saw {most} 8 4" in second.detail
    assert (first.threads, second.threads) == (1, most)
    assert (too_many.status, too_many.detail) == ("skipped", f"only {host.cpu.cores} cores can be used here")
    assert {name for name in record.machine.versions if "compiler" in name} == {
        f"compiler {x}" for x in compilers
    }
    assert Present(host).agrees_with(record.dependencies, job.siblings), (
        "it would be measured again on every run"
    )


def test_a_new_version_of_a_swept_compiler_changes_the_fingerprint(tmp_path, host):
    (tmp_path / "tells.c").write_text(TELLS)
    compiler = tmp_path / "my-cc"

    def fingerprint():
        return plan(tmp_path, host, tmp_path / "tells.c", [8], sweep={"compiler": [str(compiler)]})[
            0
        ].fingerprint

    missing = fingerprint()
    compiler.write_text("#!/bin/sh\necho version 1\n")
    compiler.chmod(0o755)
    assert missing != fingerprint() == fingerprint()


@pytest.fixture
def scaling_run():
    """Made up: `omp_root` gains the square root of its threads, and the baseline gains them all."""
    kernels = [
        synthetic.kernel("omp_root", lambda _, x: 10 * math.sqrt(x["threads"]), params={"threads": 1}),
        synthetic.kernel("omp_all", lambda _, x: 20 * x["threads"], params={"threads": 1}),
        synthetic.kernel("gpu_other", 640),
    ]
    sweep = {"threads": [1, 4, 16]}
    info, records = synthetic.experiment("cores", kernels, sweep=sweep, baseline="omp_all", noise=0)
    for record in records:
        record.kernel.defaults = {}
        for row in record.measurements:
            row.threads = row.point.get("threads")
    return synthetic.run((info, records))


def test_a_ratio_is_at_equal_threads_or_else_to_the_most(scaling_run, capsys):
    table = results_table(scaling_run)
    assert list(table.speedup) == pytest.approx([1 / 2, 1 / 4, 1 / 8, 1, 1, 1, 2])
    print_rows(table, "omp_all")
    (line,) = (
        line for line in capsys.readouterr().out.splitlines() if line.startswith("omp_root threads=16")
    )
    assert " 25% " in line


def test_the_scaling_figure(scaling_run):
    with themed(None):
        (drawing,) = (
            each
            for each in drawings([scaling_run], Style(width=3.3)).values()
            if each.name.endswith("-scaling")
        )
        assert not list(layout_faults(drawing.figure))
    assert list(drawing.data.scaling) == pytest.approx([1, 2, 4, 1, 4, 16])
    assert list(drawing.data.efficiency) == pytest.approx([1, 1 / 2, 1 / 4, 1, 1, 1])
    speedup, efficiency = (ax.lines[-1].get_xydata().tolist() for ax in drawing.figure.axes)
    assert (speedup, efficiency) == ([[1, 1], [4, 4], [16, 16]], [[1, 100], [4, 100], [16, 100]])
