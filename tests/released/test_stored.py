"""`gemmlab report` and `gemmlab compare` on runs that 0.1.0 stored."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest

RUN = Path(__file__).with_name("run")


@pytest.fixture(autouse=True)
def stored(project):
    """The run without what was drawn from it, so that nothing can be copied from there."""
    shutil.copytree(RUN, project / "old", ignore=shutil.ignore_patterns("tables", "figures"))


def cells(path):
    """The rows of a Markdown table."""
    lines = [line for line in path.read_text().splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_report_draws_the_same_numbers(gemmlab, project):
    gemmlab("report old -o drawn --configfile every_key.yaml")
    drawn = project / "drawn"
    for name in ("products", "sums"):
        assert (drawn / f"tables/{name}.tex").is_file()
        for old, new in zip(
            cells(RUN / f"tables/{name}.md"), cells(drawn / f"tables/{name}.md"), strict=True
        ):
            assert new[: len(old)] == old
    for name in (
        "products-error",
        "products-ladder",
        "products-roofline",
        "products-throughput",
        "sums-sweep",
    ):
        assert (drawn / f"figures/{name}.svg").is_file()
        for old, new in zip(
            rows(RUN / f"figures/{name}.csv"), rows(drawn / f"figures/{name}.csv"), strict=True
        ):
            assert {column: new[column] for column in old} == old

    assert not list(drawn.glob("figures/*.pdf"))

    page = (drawn / "report.html").read_text()
    for row in rows(RUN / "results.csv"):
        assert row["checksum"] in page
    assert "Small products" in page
    for text in ("AMD EPYC", "Leaves out the last term", "1 of 1 elements differ", "multiples of 8x8x8"):
        assert text in page


def test_a_gpu_run_is_drawn_with_its_stored_figures(gemmlab, project):
    shutil.copytree(RUN.with_name("gpu_run"), project / "gpu")
    gemmlab("report gpu -o drawn")

    def speeds(path):
        return {(row["kernel"], row["m"]): row["gflops"] for row in rows(path)}

    stored = speeds(project / "gpu/results.csv")
    assert len(stored) == 24
    assert speeds(project / "drawn/figures/gpu_ladder-throughput.csv") == stored
    assert (project / "drawn/figures/gpu_ladder-roofline.svg").is_file()
    assert "NVIDIA H200" in (project / "drawn/report.html").read_text()


def test_compare_matches_every_row(gemmlab):
    lines = gemmlab("compare old old --threshold 10%").stdout.splitlines()
    for row in rows(RUN / "results.csv"):
        if row["status"] == "skipped":
            continue
        shape = "x".join(row[size] for size in "mnk" if row[size])
        name = f"{row['kernel']} {shape} {row['params']}".strip()
        (line,) = [line for line in lines if line.startswith(f"{name} ")]
        if row["status"] == "ok":
            microseconds = [float(time) for time in re.findall(r"([\d.]+) .s\b", line)]
            assert microseconds == pytest.approx([float(row["seconds"]) * 1e6] * 2, rel=1e-3)
        else:
            assert "still failing" in line


def test_a_regression_exits_with_1(gemmlab, project):
    shutil.copytree(project / "old", project / "new")
    (path,) = project.glob("new/measurements/sums/cpu_naive.round2.*.json")
    record = json.loads(path.read_text())
    record["measurements"][0] |= {"status": "wrong", "samples": []}
    path.write_text(json.dumps(record))
    assert "stopped verifying" in gemmlab("compare old new", status=1).stdout


def test_a_folder_that_is_no_run_exits_with_2(gemmlab):
    assert "mine" in gemmlab("compare old mine", status=2).stderr
