"""Runs that fail, are refused, or are cut short."""

import os
import resource
import signal
from pathlib import Path

import psutil
import pytest

from pipeline.lab import WAIT_FOR_GO, Lab, finish, wait_until


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def statuses(lab):
    return {row["kernel"]: row["status"] for row in lab.rows()}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_failed_kernels_get_a_report_and_fail_every_run_and_errors_can_be_retried(lab):
    lab.add_kernel("wrong", factors="a, -b")
    lab.add_kernel("unlucky", on_load='if not (LAB / "go").exists(): raise MemoryError')
    lab.configure({"all": {"shapes": [8], "kernels": ["wrong", "unlucky"]}})

    for run in (lab.run(), lab.run()):
        assert run.returncode == 1
        assert run.stdout.endswith("Report: results/here/report.html\n")
        assert "Failed: 1 wrong, 1 error" in run.stdout
        assert not any(
            noise in run.stdout for noise in ("Exception", "Traceback", "Error in rule", "Exiting")
        )
    assert statuses(lab) == {"wrong": "wrong", "unlucky": "error"}
    assert {row["seconds"] for row in lab.rows()} == {""}
    assert "unlucky" in (lab.results / "report.html").read_text()
    assert lab.loaded() == ["wrong", "unlucky"]

    lab.write("go", "")
    assert lab.run("table", "--retry").returncode == 0
    assert statuses(lab) == {"wrong": "wrong", "unlucky": "ok"}
    assert lab.loaded() == ["wrong", "unlucky", "unlucky"]
    assert len(lab.records()) == 3


def test_a_killed_run_leaves_no_process_and_resumes_and_an_edit_does_not_reach_a_running_plan(lab):
    for name, on_load in {"before": "", "stuck": WAIT_FOR_GO, "after": ""}.items():
        lab.add_kernel(name, on_load)
    lab.configure({"all": {"shapes": [8], "kernels": ["before", "stuck", "after"]}})

    with lab.start("table") as killed:
        try:
            wait_until(lambda: "stuck" in lab.loaded())
            processes = psutil.Process(killed.pid).children(recursive=True)
            rival = lab.run("table")
        finally:
            killed.send_signal(signal.SIGKILL)
    assert rival.returncode == 2
    assert "Another run is writing to results/here" in rival.stdout
    assert int(lab.trace()[-1][1]) in [process.pid for process in processes]
    wait_until(lambda: not any(map(is_alive, processes)), timeout=20)

    resumed = lab.start("table")
    try:
        wait_until(lambda: lab.loaded().count("stuck") == 2)
        planned = (lab.folder / "kernels" / "after.py").read_text()
        lab.add_kernel("after", factors="a, -b")
    finally:
        lab.write("go", "")
    assert finish(resumed).returncode == 0
    assert lab.loaded() == ["before", "stuck", "stuck", "after"]
    assert set(statuses(lab).values()) == {"ok"}
    (after,) = (record for name, record in lab.records().items() if name.startswith("after"))
    assert after["kernel"]["sources"] == {"after.py": planned}


@pytest.mark.thorough
def test_a_long_name_in_another_alphabet_and_a_typo_in_an_unused_file_stop_nothing(lab):
    lab.add_kernel(name := "я" * 46)
    lab.write("kernels/unused.c", '// /// kernel\n// operaton = "matmul"\n// ///\n')
    lab.configure({"all": {"shapes": [8], "kernels": [name]}})
    assert lab.run("table").returncode == 0
    assert statuses(lab) == {name: "ok"}


def test_ctrl_c_ends_the_run_without_a_traceback(lab):
    lab.add_kernel("stuck", WAIT_FOR_GO)
    lab.configure({"all": {"shapes": [8], "kernels": ["stuck"]}})
    running = lab.start(process_group=0)
    try:
        wait_until(lab.loaded)
        processes = psutil.Process(running.pid).children(recursive=True)
    finally:
        os.killpg(running.pid, signal.SIGINT)
    run = finish(running)
    assert run.returncode == 1
    assert run.stdout.endswith("The same command goes on from here.\n")
    assert "Traceback" not in run.stdout and "Failed" not in run.stdout
    wait_until(lambda: not any(map(is_alive, processes)), timeout=20)


def test_a_file_that_cannot_be_written_gives_a_clear_error_and_no_half_file(lab):
    lab.configure({"all": {"shapes": [1100], "kernels": ["cpu_numpy"]}})
    run = lab.run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)))
    assert run.returncode == 1
    message, which, advice = run.stdout.splitlines()[-3:]
    assert message.startswith("gemmlab: Cannot write results/inputs/")
    assert message.endswith("File too large.")
    assert which == "Failed: inputs matmul-float32-1100x1100x1100."
    assert "did not finish" in advice
    assert not [path for path in (lab.folder / "results" / "inputs").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--all-temp"], "would delete the records"),
        (["--workflow-profile", "slurm", "--config", "devices=auto"], "must give `machine` and `devices`"),
        (["--config", "seed=1", "--config", "round=2"], "unknown key 'round'. Did you mean 'rounds'?"),
    ],
)
def test_mistakes_stop_before_any_job(lab, words, message):
    lab.configure({"all": {"shapes": [8], "kernels": ["cpu_numpy"]}})
    run = lab.run(*words)
    assert run.returncode == 2
    assert message in run.stdout
    assert "Traceback" not in run.stdout
    assert not (lab.folder / "results").exists()


def test_a_project_that_cannot_be_written_is_a_mistake():
    run = Lab(Path("/sys")).run()  # not even by root
    assert run.returncode == 2
    assert run.stdout.startswith("gemmlab: Cannot write to /sys,") and run.stdout.count("\n") == 1


def test_snakemakes_own_errors_are_shown(lab):
    lab.configure({"all": {"shapes": [8], "kernels": ["cpu_numpy"]}})
    run = lab.run("no-such-target")
    assert run.returncode == 1
    assert "No rule to produce no-such-target" in run.stdout
