"""The projects in examples/ end as examples/README.md says."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pypdf import PdfReader

from gemmlab.study.config.files import layered
from gemmlab.study.config.model import resolve
from gemmlab.system.paths import ROOT
from gemmlab.toolchains.nvcc import find_program
from pipeline.lab import Lab

ON_A_GPU = (pytest.mark.gpu, pytest.mark.skipif(not find_program("nvcc"), reason="nvcc is not installed"))
WITH_FORTRAN = pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")


@pytest.mark.parametrize(
    ("project", "statuses"),
    [
        ("column_major", {"gemm_pairs": "ok", "gemm_plain": "ok"}),
        ("class", {"student01": "ok", "student02": "wrong", "student03": "error"}),
        pytest.param("fortran", {"update": "ok"}, marks=WITH_FORTRAN),
        pytest.param("launcher", {"per_element": "ok", "per_strip": "ok"}, marks=ON_A_GPU),
    ],
)
def test_a_projects_kernels_end_as_described(gemmlab, project, statuses):
    shutil.copytree(ROOT / "examples" / project, ".", dirs_exist_ok=True)
    (experiment,) = resolve(layered([Path("config/config.yaml")], {})).experiments
    names = [kernel.name for kernel in experiment.kernels if kernel.path.is_relative_to(Path.cwd())]
    quick = ("--shape", "8x128x5", "--budget", 0.01, "--csv", "rows.csv")
    gemmlab("bench", *names, "--dtype", experiment.precision, *quick)
    with Path("rows.csv").open() as file:
        assert {row["kernel"]: row["status"] for row in csv.DictReader(file)} == statuses


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("project", "status", "summary"),
    [
        ("column_major", 0, "Passed: 3 ok"),
        ("class", 1, "Failed: 2 ok, 1 wrong, 1 error"),
        pytest.param("fortran", 0, "Passed: 3 ok", marks=WITH_FORTRAN),
        pytest.param("launcher", 0, "Passed: 4 ok", marks=ON_A_GPU),
    ],
)
def test_a_project_runs_to_its_report(project, status, summary, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / project, tmp_path / project)
    command = [sys.executable, "-m", "gemmlab", "run", "--config", "budget=0.05", "roofs=false"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, summary in done.stdout + done.stderr) == (status, True), (
        done.stdout + done.stderr
    )
    assert list(folder.glob("results/*/report.html"))


@pytest.mark.thorough
@pytest.mark.skipif(not find_program("nvcc"), reason="nvcc is not installed")
def test_the_launcher_builds_without_a_gpu(gemmlab):
    shutil.copytree(ROOT / "examples/launcher", ".", dirs_exist_ok=True)
    status, out, err = gemmlab("inspect", "per_strip", "--arch", "sm_90")
    assert (status, "per_strip<8>" in out) == (0, True), err


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_paper_is_typeset_unless_a_claim_is_false_or_a_kernel_wrong(tmp_path):
    litter = shutil.ignore_patterns("results", ".snakemake", "paper.pdf")
    lab = Lab(shutil.copytree(ROOT / "examples/paper", tmp_path / "my paper", ignore=litter))
    pdf = lab.folder / "paper.pdf"

    def build():
        return lab.snakemake("--config", "rounds=1", "budget=0.02")

    def edit(name, old, new):
        lab.write(name, (lab.folder / name).read_text().replace(old, new))

    assert build().returncode == 0
    (page,) = PdfReader(pdf).pages
    text, macros = (
        " ".join(page.extract_text().split()),
        (lab.folder / "results/local/paper/numbers.tex").read_text(),
    )
    least = re.search(r"LeastSpeedup}{(.*?)}", macros)[1]
    assert f"measured there is {least}." in text and "??" not in text
    assert text.count("This machine") == 3  # in both plots and the table
    assert "Overfull" not in (lab.folder / "paper.log").read_text()

    pdf.unlink()
    edit("config/config.yaml", "at_least: 1.5", "at_least: 1500")
    run = build()
    assert (run.returncode, pdf.exists()) == (1, False)
    assert "LeastSpeedup fails" in run.stdout and "0 rows measured now" in run.stdout

    edit("config/config.yaml", "at_least: 1500", "at_least: 1.5")
    edit("kernels/rows.c", "p = 0", "p = 1")
    run = build()
    assert (run.returncode, pdf.exists()) == (1, False) and "Failed: 12 ok, 4 wrong" in run.stdout


def test_the_command_for_the_wrong_kernels(gemmlab):
    (line,) = re.findall(r"^    gemmlab (.*)", (ROOT / "examples/wrong/README.md").read_text(), re.M)
    Path("examples").symlink_to(ROOT / "examples")
    status, out, _ = gemmlab(*line.split(), "--budget", 0.01)
    assert (status, "Failed: 1 ok, 1 wrong" in out) == (1, True), out
