"""What is measured again after a change: exactly the jobs whose record gets a new name."""

import shutil
from dataclasses import replace

import msgspec
import pytest

from gemmlab.errors import UserError
from gemmlab.measure.job import run_jobs
from gemmlab.pipeline import steps
from gemmlab.records import store
from gemmlab.system import paths
from gemmlab.toolchains.cache import state_of

C_KERNEL = """// Planned, never run.
//
// /// kernel
// operation = "matmul"
// params = {UNROLL = 1}
// ///
#include "outer.h"
"""
EXPERIMENTS = {
    "sizes": {"shapes": [8], "kernels": ["mine", "helped", "cpu_naive", "gpu_naive"]},
    "files": {"files": {"a": "A.txt", "b": "B.txt"}, "kernels": ["cpu_numpy"]},
}
EVERY = {"mine", "helped", "cpu_naive", "gpu_naive", "cpu_numpy"}


@pytest.fixture
def lab(here):
    here.add_kernel("helped", on_load="import _helper")
    for name, text in {
        "kernels/mine.c": C_KERNEL,
        "kernels/outer.h": '#include "inner.h"\n',
        "kernels/inner.h": "",
        "kernels/_helper.py": "",
        "A.txt": "1 2\n3 4\n",
        "B.txt": "5 6\n7 8\n",
    }.items():
        here.write(name, text)
    here.configure(EXPERIMENTS, devices="auto")
    return here


@pytest.fixture
def before(lab, make_plan, gpu_host):
    return make_plan(gpu_host)


def stale(before, after):
    fresh = set(after.records.values()) - set(before.records.values())
    return {after.jobs[key].kernel.name for key, path in after.records.items() if path in fresh}


def store_record(plan, host, status, dependencies=None, **fields):
    """As if the plan's first job had ended with this status."""
    key, job = next(iter(plan.jobs.items()))
    (record,) = run_jobs(
        [replace(job, cases=(replace(job.cases[0], outcome=("skipped", "-")),))], host, lambda job: None
    )
    record.measurements[0] = msgspec.structs.replace(record.measurements[0], status=status, **fields)
    record.dependencies = dependencies or {}
    store.save(plan.records[key], record)
    return plan.records[key]


@pytest.mark.parametrize(
    ("file", "addition", "affected"),
    [
        ("kernels/mine.c", "// changed", {"mine"}),
        ("kernels/helped.py", "# changed", {"helped"}),
        ("A.txt", "9 9", {"cpu_numpy"}),
        ("A.txt", "", set()),
        ("kernels/unused.h", "// new", set()),
        ("kernels/unused.c", C_KERNEL, set()),
    ],
)
def test_an_edit(lab, before, make_plan, gpu_host, file, addition, affected):
    with (lab.folder / file).open("a") as opened:
        opened.write(addition)
    assert stale(before, make_plan(gpu_host)) == affected


def test_other_values_in_a_file_of_the_same_shape(lab, before, make_plan, gpu_host):
    lab.write("B.txt", "5 6\n7 80\n")
    assert stale(before, make_plan(gpu_host)) == {"cpu_numpy"}


@pytest.mark.parametrize(
    ("fields", "affected"),
    [
        ({"sweep": {"UNROLL": [1, 2]}}, {"mine"}),
        ({"shapes": [8, 9]}, EVERY - {"cpu_numpy"}),
        ({"kernels": ["omp_naive", *EXPERIMENTS["sizes"]["kernels"]]}, {"omp_naive"}),
        ({"baseline": "mine"}, set()),
    ],
)
def test_a_changed_experiment(lab, before, make_plan, gpu_host, fields, affected):
    lab.configure(EXPERIMENTS | {"sizes": EXPERIMENTS["sizes"] | fields}, devices="auto")
    after = make_plan(gpu_host)
    assert stale(before, after) == affected
    assert after.table_stamp != before.table_stamp


@pytest.mark.parametrize(
    ("setting", "affected"),
    [
        ({"seed": 1}, EVERY),
        ({"budget": 2}, EVERY),
        ({"threads": 1}, EVERY),
        ({"timeout": 5}, set()),
        ({"roofs": True}, set()),
        ({"figures": {"formats": ["pdf"]}}, set()),
    ],
)
def test_a_changed_setting(before, make_plan, gpu_host, setting, affected):
    after = make_plan(gpu_host, **setting)
    assert stale(before, after) == affected
    assert after.report_stamp != before.report_stamp


def test_more_rounds_keep_the_first(before, make_plan, gpu_host):
    assert set(before.records.values()) < set(make_plan(gpu_host, rounds=2).records.values())


def test_other_software_or_hardware(before, make_plan, gpu_host):
    def after(**changes):
        return stale(before, make_plan(replace(gpu_host, **changes)))

    assert after(versions=gpu_host.versions | {"cc": {"compiler": "another"}}) == {"mine", "cpu_naive"}
    assert after(versions=gpu_host.versions | {"cpu": {"blas": "another"}}) == EVERY - {"gpu_naive"}
    assert after(versions=gpu_host.versions | {"cuda": {"cupy": "15.0"}}) == {"gpu_naive"}
    assert after(gpu=msgspec.structs.replace(gpu_host.gpu, model="Another")) == {"gpu_naive"}
    assert after(cpu=msgspec.structs.replace(gpu_host.cpu, model="Another")) == EVERY


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("measure/sampling.py", EVERY),
        ("catalog/header.py", EVERY),
        ("runtimes/cpu/device.py", EVERY - {"gpu_naive"}),
        ("runtimes/cpu/threads.py", EVERY),
        ("runtimes/cuda/nvml.py", {"gpu_naive"}),
        ("toolchains/cc.py", {"mine", "cpu_naive"}),
        ("operations/matmul.py", EVERY),
        ("matrices/text.py", {"cpu_numpy"}),
        ("records/table.py", set()),
        ("report/figures/lines.py", set()),
    ],
)
def test_a_change_to_gemmlab(before, make_plan, gpu_host, tmp_path, monkeypatch, request, file, affected):
    monkeypatch.setattr(paths, "PACKAGE", shutil.copytree(paths.PACKAGE, tmp_path / "package"))
    request.addfinalizer(paths.code_hash.cache_clear)
    edited = paths.PACKAGE / file
    edited.write_text(edited.read_text() + "# changed")
    paths.code_hash.cache_clear()
    after = make_plan(gpu_host)
    assert stale(before, after) == affected
    assert after.report_stamp != before.report_stamp


def test_an_edited_style_sheet_only_draws_again(lab, make_plan, gpu_host):
    plans = []
    for size in (8, 9):
        lab.write("my.mplstyle", f"font.size: {size}")
        plans.append(make_plan(gpu_host, figures={"style": "my.mplstyle"}))
    assert plans[0].table_stamp == plans[1].table_stamp
    assert plans[0].report_stamp != plans[1].report_stamp


@pytest.mark.parametrize(
    ("status", "disturbed", "setting", "again"),
    [
        ("ok", False, {"retry": True}, False),
        ("wrong", False, {"retry": True}, False),
        ("error", False, {}, False),
        ("error", False, {"retry": True}, True),
        ("timeout", False, {"retry": True}, True),
        ("timeout", False, {"timeout": 30}, False),
        ("timeout", False, {"timeout": 120}, True),
        ("ok", True, {}, False),
        ("ok", True, {"retry": True}, True),
    ],
)
def test_which_records_get_another_attempt(before, make_plan, gpu_host, status, disturbed, setting, again):
    store_record(before, gpu_host, status, disturbed=disturbed)
    assert stale(before, make_plan(gpu_host, **setting)) == ({"mine"} if again else set())


def test_an_edited_dependency_measures_again_and_undoing_the_edit_does_not(lab, before, make_plan, gpu_host):
    def measured(plan):
        return store_record(plan, gpu_host, "ok", {"./kernels/inner.h": state_of("kernels/inner.h")})

    measured(before)
    assert stale(before, make_plan(gpu_host)) == set()
    lab.write("kernels/inner.h", "// changed")
    edited = make_plan(gpu_host)
    assert stale(before, edited) == {"mine"}
    measured(edited)
    assert make_plan(gpu_host).records == edited.records
    lab.write("kernels/inner.h", "")
    assert make_plan(gpu_host).records == before.records


def test_the_latest_attempt_counts_and_a_damaged_one_is_replaced(before, make_plan, gpu_host):
    store_record(before, gpu_host, "error")
    retried = make_plan(gpu_host, retry=True)
    second = store_record(retried, gpu_host, "ok")
    assert make_plan(gpu_host).verdict_stamp == retried.verdict_stamp
    second.write_bytes(second.read_bytes()[:100])
    assert stale(retried, make_plan(gpu_host)) == {"mine"}


def test_roofs_are_planned_for_the_devices_that_have_jobs(lab, make_plan, gpu_host):
    assert list(make_plan(gpu_host).roofs) == []
    assert list(make_plan(gpu_host, roofs=True).roofs) == ["cpu", "gpu"]
    assert list(make_plan(gpu_host, roofs=True, devices=["cpu"]).roofs) == ["cpu"]


def test_roofs_that_cannot_be_measured_are_left_out_until_a_retry(lab, make_plan, host):
    lab.configure({"one": {"shapes": [8], "kernels": ["cpu_numpy"]}}, roofs=True)
    bare = replace(host, missing={"cc": "no C compiler"})
    plan, log = make_plan(bare), lab.folder / "roofs.log"
    store_record(plan, bare, "skipped")
    steps.find_roofs("cpu", bare, None, "0", plan.roofs["cpu"], log)
    steps.make_table(plan.manifest, plan.folder, plan.skipped, bare, plan.table_stamp)
    assert "compiler" in log.read_text()
    assert store.load_run(plan.folder).roofs == []
    assert make_plan(bare).roofs == plan.roofs != make_plan(bare, retry=True).roofs


@pytest.mark.parametrize("setting", [{"machine": "inputs"}, {"results": "out{1}"}, {"results": __file__}])
def test_names_that_would_clash_are_refused(lab, make_plan, host, setting):
    with pytest.raises(UserError, match=f"^{next(iter(setting))}: "):
        make_plan(host, **setting)


def test_each_dtype_and_transpose_has_a_job_of_its_own(here, make_plan, host):
    lists = {"dtype": ["float32", "bfloat16:float32"], "transpose": "none, b", "values": ["uniform", "wide"]}
    here.configure({"e": {"shapes": [8], "kernels": ["cpu_numpy"]} | lists})
    jobs = make_plan(host).jobs
    assert [key.split("/")[1] for key in jobs] == [
        "float32",
        "float32-b",
        "bfloat16-float32",
        "bfloat16-float32-b",
    ]
    assert {len(job.cases) for job in jobs.values()} == {2}
