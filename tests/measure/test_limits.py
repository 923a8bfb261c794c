"""What cannot fit is refused before anything is allocated, by estimates that are true."""

import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from gemmlab.errors import UserError
from gemmlab.measure import needs
from gemmlab.measure.inputs import Inputs
from gemmlab.measure.job import run_jobs
from gemmlab.measure.workspace import Workspace
from gemmlab.model import Gpu
from gemmlab.operations import matmul, tiles, values
from gemmlab.runtimes.cpu.device import CpuDevice
from gemmlab.system import allowance
from gemmlab.system.paths import ROOT
from suite.harness import measure, plan, problem
from suite.templates import Variant

CPU_KERNEL = ROOT / "kernels/matmul/cpu/cpu_naive.c"


def test_a_shape_too_large_for_the_host(tmp_path, host):
    with pytest.raises(
        UserError, match=r"1000000x1000000x1000000 in float32 needs 18,626\.\d GiB of memory, and"
    ):
        plan(tmp_path, host, CPU_KERNEL, [64, 10**6])
    assert not list(tmp_path.iterdir())


def test_padding_counts(tmp_path, host):
    with pytest.raises(UserError, match=r"needs 11,447\.\d GiB of memory"):
        plan(tmp_path, host, ROOT / "kernels/add/cpu_naive.c", [(1, 10**9)], sweep={"align": [4096]})


def test_a_shape_too_large_for_the_gpu(tmp_path, host):
    gpu = Gpu("A GPU", "9.0", 1, memory_gib=2, l2_bytes=1, clock_mhz=1, gbytes_per_s=1)
    small = replace(host, gpu=gpu, missing={})
    with pytest.raises(UserError, match=r"needs 5\.0 GiB of GPU memory, and there is 2\.0 GiB"):
        plan(tmp_path, small, ROOT / "kernels/matmul/cuda/gpu_naive.cu", [16384])


def test_a_skipped_kernel_needs_nothing(tmp_path, host):
    (job,) = plan(tmp_path, host, ROOT / "kernels/matmul/cuda/gpu_naive.cu", [10**6], devices=["cpu"])
    assert not job.runnable


def test_kernels_that_take_turns_must_fit_together(tmp_path, host, monkeypatch):
    monkeypatch.setattr(needs, "_usable_memory", lambda processes: allowance.Limit(2**30))
    jobs = plan(tmp_path, host, CPU_KERNEL, [8, 4096])
    with pytest.raises(UserError, match=r"for 4 kernels that take turns, needs 1\.8 GiB of memory"):
        run_jobs(jobs * 4, host, lambda job: tmp_path / "log")
    assert not list(tmp_path.iterdir())


def test_too_little_disk(tmp_path, host, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(UserError, match=r"needs 26\.0 MiB of free disk space, and there is 1\.0 MiB"):
        plan(tmp_path, host, CPU_KERNEL, [1024])


@pytest.mark.parametrize(
    ("points", "rounds", "says"),
    [
        (1000, 1, "1000000 points for edited, and the limit is 4096"),
        (64, 50, "204800 measurements.* is 200000"),
    ],
)
def test_too_large_a_sweep(points, rounds, says, tmp_path, host):
    kernel = Variant({}, header="params = {P = 0, Q = 0}").write(tmp_path, "cpu")
    with pytest.raises(UserError, match=says):
        plan(tmp_path, host, kernel, [8], sweep=dict.fromkeys("PQ", range(points)), rounds=rounds)


def test_files_whose_product_overflows(tmp_path, host):
    with pytest.raises(UserError, match="overflows float32"):
        measure(tmp_path, host, CPU_KERNEL, files=[np.full((2, 2), 1e30)] * 2)


def test_inputs_through_text_are_those_that_were_generated(tmp_path):
    direct = Inputs(problem("matmul", (5, 6, 7)), 0, tmp_path / "direct")
    through_text = replace(direct, folder=tmp_path / "text", through_text=True)
    direct.ensure()
    through_text.ensure()
    assert through_text.load()[2] == direct.load()[2]
    assert np.loadtxt(through_text.folder / "A.txt").shape == (5, 7)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"/proc/self/cgroup": "0::/job", "job/cpu.max": "300000 100000"}, 3),
        ({"/proc/self/cgroup": "0::/job", "job/cpu.max": "max 100000"}, 64),
        ({"/proc/self/cgroup": "3:cpu,cpuacct:/", "_quota_us": "50000", "_period_us": "100000"}, 1),
        ({"/proc/self/cgroup": "3:cpu,cpuacct:/", "_quota_us": "-1", "_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, files, cores):
    def read(path):
        return next((text for ending, text in files.items() if path.endswith(ending)), "")

    monkeypatch.setattr(allowance, "_read", read)
    monkeypatch.setattr(allowance.os, "sched_getaffinity", lambda _: set(range(64)))
    assert allowance.usable_cores() == cores


def test_align_never_falls_below_the_element(tmp_path, host):
    (job,) = plan(
        tmp_path, host, ROOT / "kernels/add/cpu_naive.c", [8], dtype="float64", sweep={"align": [1, 4, 16]}
    )
    assert [case.variant.params for case in job.cases] == [{"align": 8}, {"align": 16}]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("matmul", "float32", (800, 800, 800)),
        ("matmul", "float32", (1500, 1500, 8)),
        ("matmul", "float64", (16, 16, 40_000)),
        ("matmul", "int32", (900, 800, 700)),
        ("add", "float32", (1000, 1000)),
    ],
)
def test_estimates_are_true_and_within_twice_the_matrices(name, dtype, shape, tmp_path, monkeypatch):
    # Blocks and tiles shrink with the matrices, to take the share that they have of large ones.
    monkeypatch.setattr(matmul, "BLOCK", 100)
    monkeypatch.setattr(values, "_CHUNK", 2**13)
    monkeypatch.setattr(tiles, "TILE_ELEMENTS", 2**14)
    monkeypatch.setattr(tiles, "_THREADS", 2)
    inputs = Inputs(problem(name, shape, dtype), 0, tmp_path)
    matrices = inputs.problem.bytes

    peak = peak_bytes(inputs.ensure)
    assert peak == pytest.approx(needs.reference_bytes(inputs), rel=0.16)
    assert peak < 2.1 * matrices
    on_disk = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert 0.8 < on_disk / needs.disk_bytes(inputs) < 1.001

    def verify():
        workspace, pair = Workspace(CpuDevice(), inputs.problem.operands()), inputs.load()[0]
        workspace.load(pair)
        workspace.check(pair)

    assert matrices < peak_bytes(verify) < 1.5 * matrices
