"""From stored runs, as a user does it."""

import subprocess
import sys

import pytest

import gemmlab
from gemmlab.paths import ROOT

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
