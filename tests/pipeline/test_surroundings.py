"""Runs under a limit on memory, without a home to write to, and with a Snakemake profile of the user's."""

import re
import resource
import subprocess
import sys

import numpy as np
import pytest

from gemmlab.errors import UserError
from gemmlab.matrices import read_matrix
from gemmlab.study.config.schema import validate
from gemmlab.system import allowance
from pipeline.lab import Lab


@pytest.mark.parametrize(
    ("kind", "option", "kib"),
    [
        (resource.RLIMIT_AS, "-v", 1_200_000),
        (resource.RLIMIT_AS, "-v", 2_100_000),  # enough for the arrays, but not for the mapped references too
        (resource.RLIMIT_DATA, "-d", 1_200_000),
    ],
)
def test_a_ulimit_is_named_with_the_need(monkeypatch, kind, option, kib):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each takes addresses as NumPy is imported
    done = subprocess.run(
        [sys.executable, "-m", "gemmlab", "bench", "cpu_numpy", "--shape", "12000x12000x2"],
        preexec_fn=lambda: resource.setrlimit(kind, (kib * 1024, kib * 1024)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert re.fullmatch(
        rf"gemmlab: .* needs \d+\.\d GiB of memory, and `ulimit {option} {kib}` leaves .*\n", done.stderr
    )


def test_memory_that_runs_out_anyway_is_no_traceback():
    with (
        pytest.raises(UserError, match=r"Out of memory: .*iB\. Unable to allocate"),
        allowance.within_memory(),
    ):
        np.empty(2**60, np.uint8)


def test_a_matrix_file_must_fit_the_containers_memory(tmp_path, monkeypatch):
    files = {"/proc/self/cgroup": "0::/job\n", "/sys/fs/cgroup//job/memory.max": f"{2**26}\n"}
    monkeypatch.setattr(allowance, "_read", lambda path: files.get(path, ""))
    (path := tmp_path / "A.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n4096 4096 1\n1 1 1\n"
    )
    with pytest.raises(
        UserError, match=r"needs 256\.0 MiB, and the container or cluster job may use 64\.0 MiB"
    ):
        read_matrix(path, "float32")


@pytest.mark.thorough
def test_without_a_home_and_with_jobs_in_the_profile_jobs_run_and_each_alone(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    lab.add_kernel("first")
    lab.add_kernel("second")
    lab.configure({"one": {"shapes": [8], "kernels": ["first", "second"]}})
    lab.write("mine/config.yaml", "jobs: 50\n")
    lab.write("home", "Not even root can make a folder in a file.")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", str(tmp_path / "mine"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for variable in ("XDG_CACHE_HOME", "GEMMLAB_CACHE"):
        monkeypatch.delenv(variable, raising=False)
    assert lab.run("table").returncode == 0
    assert [row["status"] for row in lab.rows()] == ["ok", "ok"]
    assert {jobs for _, _, jobs in lab.trace()} == {"1"}


def test_a_file_of_the_project_hides_no_library(tmp_path):
    lab = Lab(tmp_path)
    lab.configure({"one": {"shapes": [8], "kernels": ["cpu_numpy"]}})
    for library in ("tabulate", "yaml", "typer"):
        lab.write(f"{library}.py", "raise SystemExit('The project was imported.')")
    run = lab.run("--dry-run")
    assert run.returncode == 0, run.stdout


def test_a_name_with_other_letters_is_told_the_rule_and_the_way_round():
    with pytest.raises(UserError, match=r"^experiments: 'größe' names a folder.* A to Z.*`figures\.names`"):
        validate({"experiments": {"größe": {"shapes": [8], "kernels": ["cpu_numpy"]}}})
