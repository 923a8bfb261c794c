"""Processors that are not here, as Linux would show them, and shells that change what a kernel gets."""

import csv
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from gemmlab.catalog import Header, Kernel
from gemmlab.measure.environment import child_environment, recorded_variables
from gemmlab.measure.host import survey
from gemmlab.measure.warnings import add_warnings
from gemmlab.model import Cpu, Machine
from gemmlab.records.format import Conditions
from gemmlab.report.compare import compare
from gemmlab.report.methods import describe as facts
from gemmlab.runtimes.cpu import describe, load, threads, topology
from gemmlab.system.paths import ROOT
from records.runs import GPU, record, row, run
from suite.harness import measure

# OpenMP is loaded before gemmlab, as it is by a NumPy whose BLAS was built with it.
BOUND = {"LD_PRELOAD": "libgomp.so.1", "OMP_PROC_BIND": "true"}
needs_two_cores = pytest.mark.skipif(describe.describe_cpu().physical_cores < 2, reason="too few cores")


@needs_two_cores
def test_binding_in_the_shell_takes_no_cores_away(tmp_path, host):
    words = ["bench", "cpu_numpy", "--shape", "8", "--budget", "0.01", "--csv", tmp_path / "rows.csv"]
    subprocess.run([sys.executable, "-m", "gemmlab", *words], check=True, env=os.environ | BOUND)
    (found,) = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert (found["threads"], found["runtime"], found["clock"]) == (str(host.threads(None)), "cpu", "wall")


@needs_two_cores
@pytest.mark.parametrize("count", [1, 2])
def test_the_processes_of_a_run_get_the_mask_that_it_was_started_with(count):
    script = """import os, sys
from gemmlab.system.allowance import unbind
print(len(os.sched_getaffinity(0)), flush=True)
unbind()
os.execl(sys.executable, sys.executable, "-Sc", "import os; print(sorted(os.sched_getaffinity(0)))")"""
    mask = sorted(threads.choose_cores(count))
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        env=os.environ | BOUND,
        preexec_fn=lambda: os.sched_setaffinity(0, mask),
        text=True,
    )
    assert output == f"1\n{mask}\n"


@needs_two_cores
def test_a_row_that_was_measured_under_a_mask_says_so(tmp_path, host):
    masked = replace(host, cpu=msgspec.structs.replace(host.cpu, cores=1, physical_cores=1))
    (found,) = measure(tmp_path, masked, ROOT / "kernels/add/cpu_numpy.py", [8])
    assert f"fewer cores: it ran on 1 of the machine's {host.cpu.node_cores}" in " ".join(found.warnings)


def warnings(kernel, machine, measured, *threads):
    measured.conditions, measured.conformance_shapes = Conditions(0), [(1, 1, 1)]
    measured.flops = measured.bytes = 1
    add_warnings(measured, kernel, machine, *threads)
    return "; ".join(measured.warnings)


@pytest.mark.parametrize(
    ("usable", "physical", "node", "had", "configured", "says"),
    [
        (1, 1, 64, 1, None, "1 of the machine's 64 (its job, container or shell allows no more)"),
        (96, 96, 96, 64, None, "64 of the machine's 96 (`threads` sets how many)"),
        (16, 8, 64, 16, 16, "8 of the machine's 64"),  # a job's 16 CPUs are 8 cores
        (128, 64, 64, 64, None, None),
        (16, 8, 8, 16, 16, None),
        (4, 4, 64, 2, 2, None),
    ],
)
def test_a_row_with_fewer_cores_than_it_could_expect_says_so(usable, physical, node, had, configured, says):
    cpu = Cpu("A CPU", "AVX2", usable, 16, physical_cores=physical, node_cores=node)
    kernel = Kernel("any", Path("any.c"), Header("matmul"))
    found = warnings(kernel, Machine(cpu, None, {}), row(1.0), had, configured)
    assert says in found if says else not found


@pytest.mark.parametrize(
    ("vectors", "blas", "warns"),
    [
        ("AVX-512", "Haswell, forced by OPENBLAS_CORETYPE", True),
        ("AVX-512", "SkylakeX, forced by OPENBLAS_CORETYPE", False),
        ("AVX-512", "SkylakeX", False),
        ("AVX2", "Haswell, forced by OPENBLAS_CORETYPE", False),
    ],
)
def test_a_baseline_that_is_forced_onto_narrower_vectors_says_so(vectors, blas, warns):
    machine = Machine(Cpu("A CPU", vectors, 4, 16), None, {"blas": f"openblas 0.3.30 ({blas})"})
    kernel = Kernel("cpu_numpy", Path("cpu_numpy.py"), Header("matmul", device="cpu"))
    assert warnings(kernel, machine, row(1.0), 4).startswith("slowed") == warns


@pytest.mark.parametrize(
    ("scope", "clock", "seconds", "warns"),
    [("device", "wall", 1e-5, True), ("device", "wall", 1, False), ("host", "wall", 1e-5, False)],
)
def test_a_short_time_by_an_old_drivers_clock_says_so(scope, clock, seconds, warns, host):
    kernel = Kernel("any", Path("any.py"), Header("matmul", device="gpu", scope=scope))
    found = warnings(kernel, Machine(host.cpu, GPU, {}), row(seconds, clock=clock), 1)
    assert found.startswith("includes launch latency") == warns


def test_compare_warns_when_the_clocks_differ():
    old, new = (run(record("k", row(1.0, clock=clock), gpu=GPU)) for clock in ("wall", "events"))
    assert (
        "the clock differs in 1 row(s): it was 'wall', and is 'events'" in compare(old, new, 0.05).warnings[0]
    )
    assert "clock" not in " ".join(compare(new, new, 0.05).warnings)


@pytest.fixture
def linux(tmp_path, monkeypatch):
    def pretend(cores, files=(), allowed=None, quota=None, cpuinfo="model name: A CPU 9000\n"):
        """`cores` are lists of CPUs, and `files` lie under /sys/devices."""
        online = [cpu for core in cores for cpu in core]
        lists = {f"cpu{cpu}/topology/thread_siblings_list": core for core in cores for cpu in core}
        texts = {f"system/cpu/{name}": ",".join(map(str, cpus)) for name, cpus in lists.items()}
        texts |= {"system/cpu/online": ",".join(map(str, online)), "cpuinfo": cpuinfo, **dict(files)}
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"{text}\n")
        monkeypatch.setattr(topology, "DEVICES", folder)
        monkeypatch.setattr(describe, "CPUINFO", folder / "cpuinfo")
        monkeypatch.setattr(
            describe, "_cpuinfo", getattr(describe._cpuinfo, "__wrapped__", describe._cpuinfo)
        )
        for module in (describe, threads):
            monkeypatch.setattr(module, "usable_cpus", lambda: set(allowed or online))
            monkeypatch.setattr(module, "usable_cores", lambda: quota or len(allowed or online))
        return describe.describe_cpu()

    return pretend


def described(cpu):
    return facts(run(record("k", row(1.0), cpu=cpu)))["CPU"]


def test_cores_and_threads_are_told_apart(linux):
    cores = [[cpu, cpu + 8] for cpu in range(8)]
    assert ", 8 cores, 16 threads," in described(linux(cores))
    assert threads.choose_cores(9) == list(range(9))
    assert ", 2 of 8 cores, 3 threads," in described(linux(cores, allowed=[0, 8, 9]))
    assert threads.choose_cores(2) == [0, 9]


@pytest.mark.parametrize(
    "files",
    [
        {"cpu_atom/cpus": "0-1"},
        {f"system/cpu/cpu{cpu}/cpu_capacity": n for cpu, n in enumerate([718, 731, 997, 997, 1024, 1024])},
        {f"system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq": 33 if cpu < 2 else 51 for cpu in range(6)},
    ],
    ids=["Intel", "Arm", "AMD"],
)
def test_efficiency_cores_come_after_the_fast_ones(linux, files):
    assert "4 cores (2 efficiency cores), 6 threads" in described(linux([[0], [1], [2, 3], [4, 5]], files))
    assert threads.choose_cores(6) == [2, 4, 0, 1, 3, 5]


def test_chips_with_the_same_arm_core_get_different_names(linux, host):
    cpuinfo = "CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n"
    grace, graviton = (
        replace(host, gpu=None, cpu=linux([[0]], files, cpuinfo=cpuinfo)).slug
        for files in ({"soc0/soc_id": "jep106:036b:0241"}, {"virtual/dmi/id/sys_vendor": "Amazon EC2"})
    )
    assert grace.endswith("-0xd4f-grace")
    assert graviton.endswith("-0xd4f-amazon-ec2")


def test_an_x86_machine_keeps_its_folder(linux, host):
    cpuinfo = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n"
    cpu = linux([[0, 1]], {"virtual/dmi/id/sys_vendor": "Amazon EC2"}, cpuinfo=cpuinfo)
    assert replace(host, gpu=None, cpu=cpu).slug == "amd-epyc-25-1"


def test_containers_with_only_a_quota_do_not_all_take_the_first_cores(linux, monkeypatch):
    linux([[cpu] for cpu in range(64)], quota=4)

    def chosen(name, busy=()):
        monkeypatch.setattr(threads.platform, "node", lambda: name)
        monkeypatch.setattr(threads, "_busy_cpus", lambda: set(busy))
        return tuple(threads.choose_cores(4))

    assert len({chosen(f"container-{number}") for number in range(8)}) > 4
    assert not set(chosen("one")) & set(chosen("one", busy=chosen("one")))


def test_cpus_are_known_by_their_numbers_when_some_are_offline(tmp_path, monkeypatch):
    def stat(idle):
        lines = [f"cpu{cpu} 0 0 0 {ticks} 0 0 0 0 0 0\n" for cpu, ticks in idle.items()]
        load.STAT.write_text("cpu  0 0 0 0 0 0 0 0 0 0\n" + "".join(lines) + "intr 1\n")

    monkeypatch.setattr(load, "STAT", tmp_path / "stat")
    stat({0: 0, 4: 0, 5: 0})
    monkeypatch.setattr(threads.time, "sleep", lambda _: stat({0: 10, 4: 1, 5: 10}))
    assert threads._busy_cpus.__wrapped__() == {4}


@pytest.mark.parametrize(
    ("name", "device"),
    [
        *((name, "cpu") for name in ("MKL_THREADING_LAYER", "MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR")),
        *((name, "cpu") for name in ("OMP_SCHEDULE", "BLIS_ARCH_TYPE", "OPENBLAS_CORETYPE")),
        ("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "gpu"),
        *(
            (name, None)
            for name in ("BLIS_JC_NT", "MKL_NUM_THREADS", "OMP_PLACES", "CUBLAS_WORKSPACE_CONFIG")
        ),
    ],
)
def test_a_variable_is_either_recorded_or_kept_from_the_kernel(name, device, monkeypatch, tmp_path):
    monkeypatch.setenv(name, "50")
    assert (child_environment([0], tmp_path).get(name) == "50") == bool(device)
    recorded = [each for each in ("cpu", "gpu") if f"{name}=50" in str(recorded_variables(each))]
    assert recorded == ([device] if device else [])


def test_a_variable_reaches_the_record_and_a_path_does_not(monkeypatch):
    monkeypatch.setenv("MKL_CBWR", "AVX2")
    monkeypatch.setenv("MKL_HOME", "/home/someone/mkl")
    recorded = survey(["cpu"]).machine("cpu", []).versions["CPU variables"]
    assert "MKL_CBWR=AVX2" in recorded
    assert "someone" not in recorded


def test_without_a_home_cupy_gets_a_cache_that_can_be_written(tmp_path, monkeypatch):
    monkeypatch.delenv("CUPY_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "CUPY_CACHE_DIR" not in child_environment([0], tmp_path)
    (home := tmp_path / "home").write_text("Not even root can make a folder in a file.")
    monkeypatch.setenv("HOME", str(home))
    assert child_environment([0], tmp_path)["CUPY_CACHE_DIR"] == str(tmp_path / "cupy")
