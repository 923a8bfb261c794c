"""A search through Snakemake: the first round searches, and every round measures the winner."""

import os

import msgspec
import pytest

from gemmlab.model.style import Style
from gemmlab.records import store
from gemmlab.records.format import Record
from gemmlab.report.compare import compare
from gemmlab.report.experiment import collect
from gemmlab.report.figures.theme import themed
from gemmlab.report.page import render_page
from gemmlab.report.pictures import draw
from gemmlab.system.paths import PACKAGE
from pipeline.lab import Lab
from report.test_figures import layout_faults

# The process that searches finds WAIT=2 the fastest. In any later one it is slower than all the others.
KERNEL = """# /// kernel
# operation = "matmul"
# device = "cpu"
# params = {WAIT = 3}
# ///
import functools, os, time, numpy as np

HAS_LUCK = not os.path.exists("winner.txt")

leave_word = functools.cache(lambda: open("winner.txt", "w").close())

def prepare(a, b, c, WAIT):
    def call():
        np.matmul(a, b, out=c)
        c[0, 0] += WAIT == 1
        if c.shape == (8, 8):
            time.sleep(0.05 if WAIT == 2 and not HAS_LUCK else 0 if WAIT == 2 else 0.01)
            if WAIT == 2:
                leave_word()
    return call
"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("search"))
    lab.write("kernels/waits.py", KERNEL)
    fields = {
        "kernels": ["waits"],
        "shapes": [8],
        "sweep": {"WAIT": "1..5"},
        "where": "WAIT < 4",
        "search": 9,
    }
    lab.configure({"e": fields}, rounds=2, threads=1)
    assert lab.run("table").returncode == 0
    return lab


@pytest.fixture
def copied(searched, tmp_path, monkeypatch):
    lab = searched.copy_to(tmp_path)
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=os.pathsep)  # as the run had it
    return lab


def test_the_winner_comes_first_with_fresh_times_and_then_the_trials(searched):
    rows = searched.rows()
    assert [(row["params"], row["status"], row["rounds"], bool(row["trial"])) for row in rows] == [
        ("WAIT=2", "ok", "2", False),
        ("WAIT=2", "ok", "1", True),
        ("WAIT=3", "ok", "1", True),
        ("WAIT=1", "wrong", "1", True),
    ]
    assert rows[2]["trial"] == "1", "the search starts at the default"
    assert float(rows[0]["seconds_low"]) >= 0.05 > float(rows[1]["seconds"])


def test_later_rounds_stand_only_with_the_winner_that_they_measured(copied, make_plan, host):
    def standing():
        return [path.exists() for path in make_plan(host).records.values()]

    assert standing() == [True, True]
    first, _ = make_plan(host).records.values()
    record = store.load(first, Record)
    other = {"point": {"WAIT": 3}, "params": {"WAIT": 3}}
    record.measurements[-1] = msgspec.structs.replace(record.measurements[-1], **other)
    store.save(first, record)
    assert standing() == [True, False]
    first.unlink()
    assert standing() == [False, False]


def test_the_report_has_the_winners_fresh_time_and_lists_the_trials(searched):
    machines = {"here": store.load_run(searched.results)}
    (experiment,) = collect(machines, Style(width="single"))
    with themed(None):
        drawing = next(draw([experiment]))
        assert drawing.name.endswith("-search") and not list(layout_faults(drawing.figure))
    winner, *trials = drawing.data.itertuples()
    assert list(experiment.ok["rate"]) == [winner.gflops]
    assert [each.params for each in trials if each.is_best] == ["WAIT=3", "WAIT=2"]
    page = render_page(machines, {experiment: []}, Style())
    assert "Failed: not every kernel" in page and "The 3 trials of the search" in page


def test_searches_are_compared_by_their_winners(searched):
    old, new = store.load_run(searched.results), store.load_run(searched.results)
    for record in new.records:
        record.measurements[-1].point = record.measurements[-1].params = {"WAIT": 3}
    timed, failed = compare(old, new, 0.05).changes
    assert (timed.old.params, timed.new.params, timed.ratio) == ("WAIT=2", "WAIT=3", 1)
    assert failed.verdict == "still failing"
