"""From stored runs, as a user does it."""

import re
import subprocess
import sys

import pytest
import yaml

import gemmlab
from gemmlab.paper.build import write_paper
from gemmlab.study.config.model import paper_of, style_of
from gemmlab.study.config.schema import validate
from gemmlab.system.paths import ROOT
from report.synthetic import experiment, kernel, run

RELEASED = ROOT / "tests/released"
CONFIG = """
figures: {formats: png}
paper:
  runs: [%s/run, %s/second_run]
  tables:
    %s: {rows: run, value: seconds, reduce: min, where: status == "ok"}
  numbers:
    Quick: {value: seconds, reduce: min, where: status == "ok", at_most: %s}
"""


@pytest.mark.thorough
def test_report_writes_the_paper_and_exits_by_its_claims(tmp_path):
    def report(table, bound):
        (tmp_path / "c.yaml").write_text(CONFIG % (RELEASED, RELEASED, table, bound))
        command = ["report", RELEASED / "run", "-o", "out", "--configfile", "c.yaml"]
        return subprocess.run(
            [sys.executable, "-m", "gemmlab", *command], cwd=tmp_path, capture_output=True, text=True
        )

    assert report("old", 1).returncode == 0
    lines = (tmp_path / "out/paper/old.md").read_text().splitlines()
    assert [line.split()[1] for line in lines if line.startswith("|")][2:] == [
        "1",
        "2",
    ]  # the first run counts once
    (tmp_path / "out/paper/mine.tex").write_text("mine")
    failing = report("new", 0)
    assert failing.returncode == 1 and "Quick fails. It is 0.0" in failing.stderr
    names = {path.name for path in (tmp_path / "out/paper").glob("[!.]*")}
    assert names == {"new.tex", "new.md", "numbers.tex", "numbers.json", "mine.tex"}


def test_load_and_figures_take_a_list_of_runs():
    folders = [ROOT / "results/published" / name for name in ("h100-counters", "h100-portable")]
    both, each = (
        gemmlab.load(folders, samples=True),
        [gemmlab.load(folder, samples=True) for folder in folders],
    )
    assert list(both.seconds) == [seconds for own in each for seconds in own.seconds]
    assert {"PAD", "TILE"} <= set(gemmlab.load(folders))
    figures = gemmlab.figures([RELEASED / "second_run"] * 2)
    assert all(len(figure.axes) >= 2 for figure in figures.values()) and figures
    with pytest.raises(gemmlab.UserError, match="list of runs is empty"):
        gemmlab.load([])


def test_the_examples_in_the_docs_are_written(tmp_path):
    kernels = [kernel(name, params={"threads": 1}) for name in ("omp_packed", "cpu_numpy")]
    sizes = experiment("sizes", kernels, [64, 128], sweep={"threads": [1, 2]}, baseline="cpu_numpy")
    for row in (row for record in sizes[1] for row in record.measurements):
        row.threads = row.params["threads"]
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/paper.md").read_text(), re.S)
    for given in (validate(yaml.safe_load(text)) for text in (examples[0], examples[2])):
        paper, style = paper_of(given), style_of(given)
        assert not write_paper(paper, style, [run(sizes, machine=name) for name in "ab"], tmp_path)
        assert {path.name for path in tmp_path.glob("paper/[!.]*")} == set(paper.files(style))
