"""Records that were stored once must open for good, and give the figures that the docs show."""

import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest

from gemmlab.records.store import load_run
from gemmlab.records.table import COLUMNS, passed, results_table, write_csv
from gemmlab.system.paths import ROOT

RUNS = sorted(path.parent for path in (ROOT / "results" / "published").glob("*/run.json"))


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_a_published_run_gives_its_table_again(folder, tmp_path):
    table = results_table(load_run(folder))
    write_csv(table[COLUMNS], tmp_path / "results.csv")
    stored = pd.read_csv(folder / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv")[stored.columns], stored)
    assert passed(table)


@pytest.mark.thorough
def test_the_readmes_command_redraws_the_figures_of_the_docs(tmp_path):
    (command,) = re.findall(r"^gemmlab report .*", (ROOT / "README.md").read_text(), re.M)
    _, *words, _ = shlex.split(command)
    subprocess.run([sys.executable, "-m", "gemmlab", *words, tmp_path], cwd=ROOT, check=True)
    shown = sorted((ROOT / "docs" / "images").glob("*.png"))
    assert shown
    for image in shown:
        drawn = tmp_path / "figures" / image.name
        assert drawn.stat().st_size
        assert drawn.with_suffix(".csv").read_text() == image.with_suffix(".csv").read_text()
