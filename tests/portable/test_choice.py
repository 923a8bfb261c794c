"""Which device a kernel gets, and what is said when it gets none. The devices are made up."""

from dataclasses import replace

import pytest

from gemmlab.catalog import read_kernel
from gemmlab.errors import UserError
from gemmlab.measure.job import run_jobs
from gemmlab.model import ComputeDevice, Gpu
from gemmlab.records.format import Manifest
from gemmlab.records.store import Run
from gemmlab.study.config.model import resolve
from gemmlab.study.plan import plan_jobs, survey_for
from suite.harness import measure
from suite.templates import Variant

POCL = ComputeDevice("pthread-EPYC", "cpu", "Portable Computing Language", "3.1", 2, 2400, 2**34)
RADEON = ComputeDevice("gfx1100", "gpu", "AMD Accelerated Parallel Processing", "3590", 48, 2400, 2**30)
H100 = ComputeDevice("NVIDIA H100", "gpu", "NVIDIA CUDA", "580", 132, 1980, 2**36)
AS_CUDA = Gpu("NVIDIA H100", "9.0", 132, 64, 50 * 2**20, 1980, 3350.0)


@pytest.fixture
def planned(tmp_path, monkeypatch, host):
    monkeypatch.setattr("gemmlab.measure.host.list_devices", lambda runtime: [POCL, RADEON, H100])
    monkeypatch.setattr("gemmlab.runtimes.opencl.find_spec", lambda name: True)
    monkeypatch.setattr("gemmlab.study.plan.survey", lambda devices: replace(host, gpu=AS_CUDA))

    def plan(kernel="cl_naive", shape=8, on_cluster=False, **settings):
        experiments = {"test": {"kernels": [kernel], "shapes": [shape]}}
        config = resolve({"results": str(tmp_path), "experiments": experiments} | settings)
        found = None if on_cluster else survey_for(config)
        return plan_jobs(config, found)[0], found

    return plan


@pytest.mark.parametrize(
    ("settings", "device"),
    [
        ({}, RADEON),
        ({"opencl": "CPU"}, POCL),
        ({"opencl": "h100"}, H100),
        ({"opencl": "portable"}, POCL),
        ({"devices": ["cpu"]}, POCL),
    ],
    ids=str,
)
def test_the_choice_is_planned_and_recorded(settings, device, planned):
    job, host = planned(**settings)
    machine = host.machine("opencl", [])
    assert (job.kernel.device, machine.compute_device) == (device.kind, device)
    assert machine.gpu == (AS_CUDA if device == H100 else None)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_another_device_is_another_measurement(on_cluster, planned):
    jobs = [planned(opencl=text, on_cluster=on_cluster)[0] for text in ("cpu", "gfx", "h100")]
    assert [job.kernel.device for job in jobs] == ["cpu", "gpu", "gpu"]
    assert len({job.fingerprint for job in jobs}) == 3


def test_a_name_that_fits_nothing_stops_the_run(planned):
    with pytest.raises(
        UserError, match=r"opencl: no OpenCL device fits 'arc'. Found: pthread-EPYC .*gfx1100"
    ):
        planned(opencl="arc")


def test_a_problem_must_fit_the_chosen_gpu(planned):
    with pytest.raises(UserError, match="of memory on gfx1100"):
        planned(shape=10_000)


def test_no_driver_is_loaded_for_other_kernels(planned):
    assert planned("cpu_naive", opencl="arc")[1].found == {}


def test_records_of_two_devices_are_not_pooled(planned, tmp_path):
    records = []
    for text in ("gfx", "h100"):
        job, host = planned(opencl=text)
        skipped = tuple(replace(case, outcome=("skipped", "")) for case in job.cases)
        records += run_jobs([replace(job, cases=skipped)], host, lambda job: tmp_path / "log")
    with pytest.raises(UserError, match="different hardware"):
        Run(Manifest(machine="one", command="", config={}, experiments=[], records=[]), records, [])


@pytest.mark.parametrize(
    ("runtime", "variable", "fix"),
    [("opencl", "OCL_ICD_VENDORS", "apt install pocl-opencl-icd"), ("sycl", "SYCL_CXX", "set SYCL_CXX")],
)
def test_without_a_driver_rows_are_skipped_with_the_fix(runtime, variable, fix, tmp_path, host, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    (row,) = measure(tmp_path, host.with_portable([runtime]), Variant({}).write(tmp_path, runtime), [8])
    assert row.status == "skipped"
    assert fix in row.detail or "extra `opencl`" in row.detail


@pytest.mark.parametrize(
    ("suffix", "fields", "says"),
    [
        (".cl", {}, r"lacks `block`. Add a line like `block: \[32, 8\]`\.$"),
        (".cl", {"block": [8, 8], "device": "gpu"}, "`opencl` chooses its device"),
        (".cl", {"block": [8, 8], "shared_bytes": 64}, "`shared_bytes` is for a CUDA kernel"),
        (".cl", {"block": [8, 8], "toolchain": "sycl"}, "SYCL is C"),
        (".c", {"toolchain": "sycl"}, "SYCL is C"),
        (".cpp", {"toolchain": "icpx"}, "cannot be 'icpx'. .*sycl"),
        (".cpp", {"runtime": "opencl"}, "`runtime` is for a Python kernel"),
        (".py", {"runtime": "OpenCL", "scope": "host"}, "`opencl` chooses its device"),
    ],
)
def test_a_header_that_makes_no_sense(suffix, fields, says, tmp_path):
    (path := tmp_path / f"kernel{suffix}").write_text("")
    with pytest.raises(UserError, match=says):
        read_kernel(path, fields={"operation": "matmul"} | fields)
