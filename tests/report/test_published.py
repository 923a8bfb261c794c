"""Records that were stored once must open for good, and give the figures that the docs show."""

import re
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


def test_the_docs_have_the_figures_of_the_published_runs(tmp_path):
    subprocess.run([sys.executable, "docs/write_results.py", tmp_path], cwd=ROOT, check=True)
    written = sorted(path.relative_to(tmp_path) for path in tmp_path.rglob("*.*"))
    images = sorted(path.relative_to(ROOT) for path in (ROOT / "docs" / "images").iterdir())
    assert images == [path for path in written if path.parent.name == "images"]
    for path in written:
        if path.suffix != ".png":  # whose pixels depend on the version of FreeType, unlike the CSV beside it
            assert (tmp_path / path).read_text() == (ROOT / path).read_text(), "Run `make docs`."


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_no_ratio_time_or_rate_is_typed_by_hand(page):
    typed = re.sub(r"<!--=\w+-->.*?<!--/-->", "", (ROOT / page).read_text(), flags=re.S)
    assert not re.findall(r"\d(?:×(?!\d)|%| ?(?:µs|ms|[GT](?:FL)?OP/s|[GT]B/s))", typed)
