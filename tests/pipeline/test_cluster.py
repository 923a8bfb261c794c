"""What a cluster's jobs ask for, and do on their node. tests/slurm has them run by a real Slurm."""

import errno
import os
import pickle
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import msgspec
import pytest
import snakemake_executor_plugin_slurm_jobstep as jobstep
from snakemake_executor_plugin_slurm import submit_string, utils, validation

from gemmlab.errors import UserError
from gemmlab.measure import needs
from gemmlab.pipeline import cluster, node, session, steps
from gemmlab.pipeline.given import Given
from gemmlab.records import store
from gemmlab.runtimes import cuda
from gemmlab.system import allowance

CLUSTER = {"partition": "cpus", "gpu_partition": "gpus", "gpu_type": "h100", "account": "lab"}


@pytest.fixture
def lab(here):
    kernels = ["cpu_naive", "gpu_naive", "gpu_split"]
    experiments = {
        "small": {"shapes": [8], "kernels": kernels},
        "large": {"shapes": [4096], "kernels": kernels},
    }
    here.configure(experiments, devices=["cpu", "gpu"], cluster=CLUSTER)
    return here


class Resources(dict):
    __getattr__ = dict.__getitem__


def asks(plan, job, attempt=1):
    resources = cluster.resources(plan, cluster.for_measure)
    return {name: get(SimpleNamespace(job=f"{job}.round1"), attempt) for name, get in resources.items()}


def outcome(plan, job, lab):
    record = node.measure_on_node(plan.jobs[f"{job}.round1"], lab.folder / "log")
    (row,) = record.measurements
    return row.status, row.detail


def test_only_gpu_jobs_ask_for_a_gpu(lab, make_plan):
    plan, keys = make_plan(None), ("slurm_partition", "gpu", "gpu_model", "slurm_account")
    assert [asks(plan, "small/cpu_naive")[key] for key in keys] == ["cpus", None, None, "lab"]
    assert [asks(plan, "small/gpu_naive")[key] for key in keys] == ["gpus", 1, "h100", "lab"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "--gpus=h100:1"),
        ({"gpu_type": "a100-80gb"}, "--exclusive --gpus-per-node=a100-80gb:1"),
        ({"gres": True}, "--gres=gpu:h100:1"),
        ({"constraint": "quiet", "gpu_constraint": "hot"}, "-C hot"),
    ],
)
def test_the_plugin_takes_each_way_to_ask_for_a_gpu(lab, make_plan, settings, words):
    def command(name):
        given = asks(make_plan(None, cluster=settings), name)
        resources = Resources({key: value for key, value in given.items() if value is not None})
        validation.validate_slurm_extra(job := SimpleNamespace(resources=resources, threads=1))
        params = dict.fromkeys(
            ("run_uuid", "slurm_logfile", "comment_str", "account", "partition", "workdir"), ""
        )
        return submit_string.get_submit_command(job, params) + utils.set_gres_string(job)

    assert words in command("small/gpu_naive")
    assert command("small/gpu_naive").count(" --g") == 1
    assert not {"--g", "hot"} & {word[:3] for word in command("small/cpu_naive").split()}


def test_a_type_that_the_plugin_would_refuse_is_refused_before_any_job(lab):
    with pytest.raises(UserError, match=r"cluster\.gpu_type: .* `gpu_constraint`"):
        overrides = {"cluster": {"gres": True, "gpu_type": "a100-80gb"}}
        session._make_plan(Given([lab.folder / "config/config.yaml"], overrides, {}), True, set(), print)


def test_a_job_runs_in_its_batch_step_and_not_under_srun(lab, make_plan, monkeypatch):
    """This leans on how the plugin reads `mpi`, which it does not document."""
    calls, resources = [], asks(make_plan(None), "small/cpu_naive")
    monkeypatch.setattr(
        jobstep.subprocess, "Popen", lambda call, **options: calls.append(call) or MagicMock()
    )
    executor = MagicMock(job_array_task=False, format_job_exec=lambda job: "the job")
    jobstep.Executor.run_job(executor, MagicMock(resources=resources))
    assert calls == ["the job"]


def test_a_run_inside_a_job_keeps_the_sites_variable(monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "4", "SLURM_CONF": "/site"})
    cluster.leave_enclosing_job()
    assert os.environ == {"SLURM_CONF": "/site"}


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
def test_a_file_system_without_locks_can_be_used(tmp_path, monkeypatch, capsys, code):
    monkeypatch.setattr(session.fcntl, "flock", MagicMock(side_effect=OSError(code, os.strerror(code))))
    session._lock(tmp_path)
    assert "cannot be locked" in capsys.readouterr().err


def test_memory_and_time_grow_with_the_shapes_and_the_attempts(lab, make_plan):
    plan = make_plan(None)
    small, large, again = (
        asks(plan, f"{e}/cpu_naive", n) for e, n in [("small", 1), ("large", 1), ("large", 2)]
    )
    assert large["mem_mb"] - small["mem_mb"] >= 3 * 4096**2 * 4 / 2**20
    assert small["runtime"] < large["runtime"] < again["runtime"]
    assert large["mem_mb"] < again["mem_mb"]


def test_a_shared_node_gives_the_threads_that_were_asked_for(lab, make_plan):
    shared = asks(make_plan(None, threads=48, cluster={"exclusive": False}), "small/cpu_naive")
    assert (shared["slurm_extra"], shared["cpus_per_task"]) == (None, 48)


def test_a_plan_survives_the_trip_to_a_node(lab, make_plan):
    plan = make_plan(None)
    assert pickle.loads(pickle.dumps(plan)).jobs == plan.jobs


def test_another_kind_of_node_or_cupy_measures_again(lab, make_plan, monkeypatch):
    before = make_plan(None).records

    def changed(**settings):
        after = make_plan(None, **settings).records
        return {key.split("/")[1].split("_")[0] for key in before if after[key] != before[key]}

    assert changed(cluster={"account": "another"}) == set()
    assert changed(cluster={"gpu_type": "a100"}) == {"gpu"}
    assert changed(cluster={"gpu_constraint": "hot"}) == {"gpu"}
    assert changed(cluster={"partition": "another"}) == {"cpu"}
    installed = cuda.package_version
    monkeypatch.setattr(
        cuda, "package_version", lambda name: {name: "0"} if name == "cupy" else installed(name)
    )
    assert changed() == {"gpu"}
    monkeypatch.setenv("MKL_CBWR", "AVX2")
    assert changed() == {"cpu", "gpu"}


def test_a_job_is_verified_again_as_its_nodes_system_cannot_be_seen(lab, make_plan):
    plan, key = make_plan(None), "small/cpu_naive.round1"
    steps.measure(plan.jobs[key], None, path := plan.records[key], lab.folder / "log")
    assert make_plan(None).in_doubt == {key: path}
    record = store.load(path, store.Record)
    record.dependencies["/usr/lib/libonly_on_nodes.so"] = "its hash"
    store.save(path, record)
    assert make_plan(None).in_doubt == {key: path}


def test_what_a_node_lacks_is_an_error_row(lab, make_plan, host, monkeypatch):
    bare = replace(host, gpu=None, missing={"cuda": "no driver", "cc": "no C compiler"})
    monkeypatch.setattr(node, "survey", lambda devices: bare)
    results = {
        "no driver": outcome(make_plan(None), "small/gpu_naive", lab),
        "no C compiler": outcome(make_plan(None), "small/cpu_naive", lab),
    }
    monkeypatch.setattr(node, "survey", lambda devices: host)
    results["cores can be used"] = outcome(
        make_plan(None, threads=host.cpu.cores + 1), "small/cpu_naive", lab
    )
    monkeypatch.setattr(needs, "_usable_memory", lambda processes: allowance.Limit(2**20))
    results["of memory"] = outcome(make_plan(None), "large/cpu_naive", lab)
    for cause, (status, detail) in results.items():
        assert status == "error"
        assert cause in detail


def test_a_kernel_for_another_gpu_is_skipped(lab, make_plan, gpu_host, monkeypatch):
    monkeypatch.setattr(node, "survey", lambda devices: gpu_host)
    status, detail = outcome(make_plan(None), "small/gpu_split", lab)
    assert status == "skipped"
    assert "compute capability" in detail


def test_the_login_nodes_cpu_stays_out_of_the_run(lab, make_plan, host, monkeypatch):
    lab.configure({"one": {"dtype": "int32", "shapes": [8], "kernels": ["cpu_naive", "floats"]}})
    lab.add_kernel("floats")
    plan, key = make_plan(None), "one/cpu_naive.round1"
    other = replace(host, cpu=msgspec.structs.replace(host.cpu, model="The node's"))
    monkeypatch.setattr(node, "survey", lambda devices: other)
    steps.measure(plan.jobs[key], None, plan.records[key], lab.folder / "log")
    steps.make_table(plan.manifest, plan.folder, plan.skipped, None, plan.table_stamp)
    assert [row["status"] for row in lab.rows()] == ["ok", "skipped"]
    assert {record.machine.cpu.model for record in store.load_run(plan.folder).records} == {"The node's"}


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/slurm/job/step", "/slurm/job/memory.max"), ("4:memory:/job", "memory/./memory.limit_in_bytes")],
)
def test_a_jobs_memory_is_its_control_groups(monkeypatch, groups, file):
    files = {"/proc/self/cgroup": f"{groups}\n", f"/sys/fs/cgroup/{file}": "1048576\n"}
    monkeypatch.setattr(allowance, "_read", lambda path: files.get(path, "max\n"))
    assert allowance.usable_memory().bytes == 2**20
