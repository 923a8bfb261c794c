"""A run that passes, and what can follow it."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest

from gemmlab.storage import ledger
from pipeline.lab import Lab

COMMAND = ("--cores", "8", "--config", "seed=7")
SIZES = {"sizes": {"shapes": [8], "kernels": ["first", "second", "gpu_naive"], "baseline": "first"}}
FILES = {"mine": {"files": {"a": "A.txt", "b": "B.csv"}, "kernels": ["second"]}}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("my lab"))
    lab.add_kernel("first")
    lab.add_kernel("second")
    lab.write("A.txt", "1 2 3\n4 5 6\n")
    lab.write("B.csv", "1,2\n3,4\n5,6\n")
    lab.configure(SIZES | FILES, rounds=2, seed=1)
    config = lab.folder / "config/config.yaml"
    config.write_text(config.read_text(), "utf-16")  # as PowerShell's `>` saves it
    lab.first = lab.run(*COMMAND)
    return lab


def times_of_files(lab):
    return {path: path.stat().st_mtime_ns for path in (lab.folder / "results").rglob("*") if path.is_file()}


def test_every_row_is_verified_or_skipped_with_its_reason(lab):
    assert lab.first.returncode == 0
    assert [(row["kernel"], row["status"], row["rounds"]) for row in lab.rows()] == [
        ("first", "ok", "2"),
        ("second", "ok", "2"),
        ("gpu_naive", "skipped", "2"),
        ("second", "ok", "2"),
    ]
    assert "leaves out the GPU" in lab.rows()[2]["detail"]
    assert lab.rows()[0]["checksum"] == lab.rows()[1]["checksum"] != lab.rows()[3]["checksum"]


def test_jobs_run_alone_although_there_are_cores_to_spare(lab):
    assert {jobs for _, _, jobs in lab.trace()} == {"1"}


def test_rounds_are_interleaved_and_each_is_a_new_process(lab):
    assert lab.loaded() == ["first", "second", "second"] * 2
    assert len({process for _, process, _ in lab.trace()}) == 6


def test_the_command_line_overrides_the_config_and_is_recorded(lab):
    assert {record["settings"]["seed"] for record in lab.records().values()} == {7}
    command = json.loads((lab.results / "run.json").read_text())["command"]
    assert command == "gemmlab run --configfile config/config.yaml --config seed=7"


def test_the_terminal_gets_a_line_per_job_and_then_the_summary(lab):
    progress, _, summary = lab.first.stdout.partition("\n\n")
    lines = [line for line in progress.splitlines() if not line.startswith(("Using workflow", "Assuming"))]
    assert [line[:5] for line in lines] == [f"[{number}/9]" for number in range(1, 10)]
    assert lines[1] == "[2/9] sizes first, round 1: 1 ok"
    assert summary.splitlines()[-1] == "Report: results/here/report.html"


def test_the_log_says_how_the_users_files_were_read(lab):
    (log,) = lab.results.glob("logs/inputs/*2x2x3*")
    assert "A.txt: " in log.read_text()
    assert "B.csv: " in log.read_text()


def test_a_second_run_writes_nothing_and_converts_no_file_again(lab):
    before = times_of_files(lab)
    again = lab.run(*COMMAND)
    assert again.returncode == 0
    assert "Nothing to be done" in again.stdout
    assert "Passed: 3 ok, 1 skipped" in again.stdout
    assert times_of_files(lab) == before
    assert len(list(lab.folder.glob("results/inputs/files/*.npy"))) == 2


@pytest.mark.thorough
def test_tidying_up_measures_nothing_and_loses_nothing(lab, tmp_path):
    copy = lab.copy_to(tmp_path)
    shutil.rmtree(copy.folder / ".snakemake")
    shutil.rmtree(copy.folder / "results" / "inputs")
    copy.configure(SIZES, rounds=2)
    copy.write("results/here/figures/notes.txt", "the user's own")

    assert copy.run(*COMMAND).returncode == 0
    assert copy.trace() == lab.trace()
    assert copy.rows() == lab.rows()[:3]
    assert copy.records().keys() == lab.records().keys()
    assert not (copy.folder / "results" / "inputs").exists()
    assert list(lab.results.glob("figures/mine*"))
    assert not list(copy.results.glob("figures/mine*"))
    assert (copy.results / "figures" / "notes.txt").exists()


def test_deleted_files_come_back(lab, tmp_path):
    copy = lab.copy_to(tmp_path)
    (copy.results / "report.html").unlink()
    next(copy.results.glob("measurements/sizes/first.round2.*")).unlink()
    planned = copy.run("-n", "-j1", "--config", "seed=7").stdout
    assert re.findall(r"^rule (\w+):", planned, re.M) == [
        "measure",
        "table",
        "report",
        "verdict",
        "all_results",
    ]


def test_snakemakes_own_report_has_the_figures_with_captions(lab):
    assert lab.run("--report", "snakemake.html", *COMMAND).returncode == 0
    page = html.unescape((lab.folder / "snakemake.html").read_text())
    assert "Medians of verified kernels" in page
    assert "The whole report" in page
    for figure in lab.results.glob("figures/*.svg"):
        assert figure.name in page
    assert not ledger.is_foreign(lab.folder / "snakemake.html")
    lab.write("mine.html", "the user's")
    assert lab.run("--report", "mine.html", *COMMAND).returncode == 2


@pytest.mark.parametrize("name", ["results.csv", "figures/sizes-ladder.svg"])
def test_an_edited_file_stops_the_run_before_any_job(lab, tmp_path, name):
    copy = lab.copy_to(tmp_path)
    copy.write(f"results/here/{name}", "edited by hand")
    run = copy.run("--config", "seed=8")
    assert run.returncode == 2 and f"results/here/{name} would be replaced" in run.stdout
    assert (copy.results / name).read_text() == "edited by hand" and copy.trace() == lab.trace()


@pytest.mark.thorough
def test_forcing_measures_again_beside_the_old_records(tmp_path):
    lab = Lab(tmp_path)
    lab.configure({"one": {"shapes": [8], "kernels": ["cpu_numpy"]}})
    assert lab.run("table").returncode == 0
    old, (path,) = lab.records(), lab.folder.glob("results/here/measurements/*/*")
    assert "a record is never replaced" in lab.run("-f", str(path.relative_to(lab.folder))).stdout
    assert lab.run("--delete-all-output").returncode == 0
    assert lab.run("table", "-F").returncode == 0
    assert len(lab.records()) == 2 and old.items() < lab.records().items()


@pytest.mark.parametrize("stored", ["second_run", pytest.param("run", marks=pytest.mark.thorough)])
def test_a_run_in_the_folder_of_an_earlier_release_loses_nothing(tmp_path, stored):
    lab = Lab(tmp_path)
    shutil.copytree(old := Path(__file__).parents[1] / "released" / stored, lab.results)
    lab.configure({"products": {"shapes": [8], "kernels": ["cpu_numpy"]}})
    assert lab.run("table").returncode == 0 and len(lab.rows()) == 1
    kept = {path.read_bytes() for path in lab.results.rglob("*.*") if path.is_file()}
    assert kept >= {path.read_bytes() for path in old.rglob("*.*")}
