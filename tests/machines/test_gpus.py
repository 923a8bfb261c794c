"""GPUs and drivers that are not here, with stand-ins for what NVIDIA's libraries answer."""

import importlib.util
import os
import subprocess
import sys
import uuid
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gemmlab.errors import UserError
from gemmlab.measure import needs
from gemmlab.model import WIDE_FORMATS, Gpu, Machine
from gemmlab.runtimes import RUNTIMES, cuda
from gemmlab.runtimes.cuda import extras
from gemmlab.runtimes.cuda.extras import Driver
from gemmlab.system import allowance
from gemmlab.system.paths import PACKAGE, ROOT
from suite.harness import plan

driver = pytest.importorskip("cuda.bindings.driver")

SUCCESS = driver.CUresult.CUDA_SUCCESS
ON_13 = {"cupy-cuda13x", "cuda-toolkit", "nvidia-cublas", "nvidia-cuda-nvrtc"}
ON_12 = {"cupy-cuda12x", "cuda-toolkit"}
TO_12 = 'pip uninstall -y cupy-cuda13x nvidia-cublas nvidia-cuda-nvrtc && pip install "gemmlab[cuda12]"'
TO_13 = 'pip uninstall -y cuda-toolkit cupy-cuda12x && pip install "gemmlab[cuda13]"'
NVRTC = {12: ((12, 9), [70, 90, 120]), 13: ((13, 0), [75, 90, 110, 120])}


@pytest.mark.parametrize(
    ("found", "installed", "nvrtc", "says"),
    [
        (Driver((12, 4), 90), ON_13, 13, f"the NVIDIA driver offers CUDA 12.4: run `{TO_12}`"),
        (Driver((13, 0), 70), ON_13, 13, f"that has dropped this GPU (sm_70): run `{TO_12}`"),
        (Driver((12, 4), 90), ON_12 | {"nvidia-cuda-nvrtc"}, 13, "-y nvidia-cuda-nvrtc && pip install"),
        (Driver((13, 0), 110), ON_12, 12, f"NVRTC 12.9 cannot compile for this GPU (sm_110): run `{TO_13}`"),
        (Driver((13, 4), 130), ON_13, 13, '-y cuda-toolkit && pip install "gemmlab[cuda13]"`'),
        (Driver((11, 8), 80), ON_12, 12, "install driver 525 or newer"),
        (Driver((13, 0), 90), ON_13, 13, None),
        (Driver((13, 0), 90), ON_12, 12, None),
        (Driver((12, 0), 70), ON_12, 12, None),
    ],
)
def test_a_mismatch_names_the_command_that_mends_it(found, installed, nvrtc, says, monkeypatch):
    monkeypatch.setattr(extras, "_is_installed", installed.__contains__)
    misfit = found.misfit_of_cupy() or found.misfit_of_nvrtc(*NVRTC[nvrtc])
    assert says in misfit if says else misfit is None


def test_make_and_gemmlab_ask_the_driver_itself(tmp_path):
    source = """int cuInit() { return 0; }
    int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
    int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 75 ? 7 : 0; return 0; }"""
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    (package := tmp_path / "cupy_cuda13x-14.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: cupy-cuda13x\nVersion: 14.0\n")
    paths = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": f"{tmp_path}:{PACKAGE.parent}"}

    def python(*words):
        options = {"cwd": tmp_path, "env": os.environ | paths, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, *words], **options)

    assert python("-S", ROOT / "requirements/variant.py").stdout == "cuda12\n"
    assert "dropped this GPU (sm_70): run `pip uninstall -y" in python("-m", "gemmlab", "list").stdout


class NvmlError(Exception):
    pass


def refuse(*arguments):
    raise NvmlError


@pytest.fixture
def load(monkeypatch):
    """A module of the CUDA runtime, on an NVML that has only the given functions."""

    def fresh(name):
        spec = importlib.util.find_spec(f"{cuda.__name__}.{name}")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    def load(name, **functions):
        functions["GetHandleByPciBusId"] = {"0000:01:00.0": "whole"}.get
        constants = {"NVML_CLOCK_SM": 1, "NVML_CLOCK_MEM": 2, "NVML_DEVICE_MIG_ENABLE": 1}
        named = {f"nvmlDevice{name}": function for name, function in functions.items()}
        monkeypatch.setitem(sys.modules, "pynvml", SimpleNamespace(NVMLError=NvmlError, **constants, **named))
        monkeypatch.setattr(cuda, "nvml", fresh("nvml"), raising=False)
        return fresh(name)

    return load


def observe(nvml):
    observer = nvml.GpuObserver("0000:01:00.0")
    observer.start()
    observer.stop()
    return observer.figures()


def processes(*pids):
    return [SimpleNamespace(pid=pid) for pid in pids]


@pytest.mark.parametrize(
    ("functions", "reasons"),
    [
        ({"GetCurrentClocksEventReasons": lambda _: 0x80}, ["power brake"]),
        (
            {"GetCurrentClocksEventReasons": refuse, "GetCurrentClocksThrottleReasons": lambda _: 4},
            ["power cap"],
        ),
        ({}, None),
    ],
)
def test_throttling_is_read_under_either_name_or_not_at_all(load, functions, reasons):
    assert observe(load("nvml", **functions))["gpu_throttle_reasons"] == reasons


def test_other_mig_slices_are_no_disturbance(load, monkeypatch):
    ours = uuid.UUID(int=7)
    monkeypatch.setattr(driver, "cuDeviceGet", lambda index: (SUCCESS, index))
    monkeypatch.setattr(
        driver, "cuDeviceGetUuid_v2", lambda _: (SUCCESS, SimpleNamespace(bytes=ours.bytes)), raising=False
    )
    nvml = load(
        "nvml",
        GetMigMode=lambda _: [1, 1],
        GetHandleByUUID={f"MIG-{ours}": "slice"}.get,
        GetComputeRunningProcesses={"whole": processes(-1, -2, -3, -4), "slice": processes(-1, -2)}.get,
    )
    assert observe(nvml)["gpu_other_processes"] == 1


@pytest.mark.parametrize(
    ("our_pid", "percents", "others"),
    [
        (os.getpid, {}, 0),
        (os.getpid, {-1: 1}, 0),
        (os.getpid, {-1: 40}, 1),
        (os.getpid, None, 1),  # the driver does not tell
        (lambda: -2, {}, 1),  # in a container, where an idle one may be another of our workers
    ],
)
def test_a_process_that_only_holds_a_context_is_no_disturbance(load, our_pid, percents, others):
    samples = [SimpleNamespace(pid=pid, smUtil=n) for pid, n in ({our_pid(): 90} | (percents or {})).items()]
    nvml = load(
        "nvml",
        GetComputeRunningProcesses=lambda _: processes(our_pid(), -1),
        GetProcessUtilization=refuse if percents is None else lambda _, since: samples,
    )
    assert observe(nvml)["gpu_other_processes"] == others


@pytest.mark.parametrize(
    ("integrated", "highest", "mhz", "bytes_per_s"),
    [(0, lambda *_: 3000, 3000, 64e9), (1, refuse, 2500, float("inf"))],
    ids=["GeForce", "Jetson"],
)
def test_the_physical_limits_are_ones_that_the_gpu_cannot_pass(
    load, monkeypatch, host, integrated, highest, mhz, bytes_per_s
):
    attributes = {"CLOCK_RATE": 2_500_000, "MEMORY_CLOCK_RATE": 10**6, "GLOBAL_MEMORY_BUS_WIDTH": 256}
    attributes["INTEGRATED"] = integrated
    answers = {"Init": 0, "DeviceGet": 0, "DeviceGetName": b"A GPU\0 ", "DeviceTotalMem": 2**33}
    for name, answer in (answers | {"DeviceGetPCIBusId": b"0000:01:00.0\0 "}).items():
        monkeypatch.setattr(driver, f"cu{name}", lambda *_, answer=answer: (SUCCESS, answer))
    monkeypatch.setattr(
        driver,
        "cuDeviceGetAttribute",
        lambda key, _: (SUCCESS, attributes.get(key.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 1)),
    )
    gpu = load("describe", GetMaxClockInfo=highest).gpu()
    peaks = RUNTIMES["cuda"].peaks(Machine(host.cpu, gpu, {}), 1, WIDE_FORMATS["float32"], False)
    assert (peaks.flops, peaks.bytes, gpu.integrated) == (2 * 128 * mhz * 1e6, bytes_per_s, integrated)


def test_memory_that_the_gpu_shares_with_the_cpu_is_counted_once(tmp_path, host, monkeypatch):
    monkeypatch.setattr(needs, "_usable_memory", lambda processes: allowance.Limit(8 * 2**30))

    def plan_on(integrated):
        gpu = Gpu("A GPU", "8.7", 1, 8, 1, 1, None, integrated=integrated)
        kernel = ROOT / "kernels/matmul/cuda/gpu_naive.cu"
        return plan(tmp_path, replace(host, gpu=gpu, missing={}), kernel, [16384])

    assert plan_on(integrated=False)
    with pytest.raises(UserError, match=r"needs 10\.1 GiB of memory, and there is 8\.0 GiB"):
        plan_on(integrated=True)


@pytest.mark.gpu
def test_the_real_nvml_answers_to_the_names_that_are_asked(host):
    from gemmlab.runtimes.cuda import describe, nvml

    observer = nvml.GpuObserver(describe._text(driver.cuDeviceGetPCIBusId(32, 0)[1]))
    assert observer.throttle_reasons() is not None
    assert host.gpu.boost_mhz >= host.gpu.clock_mhz
