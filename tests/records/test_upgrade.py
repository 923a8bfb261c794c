"""Runs that earlier releases stored open whole."""

import json
from pathlib import Path

import msgspec
import pandas as pd
import pytest

import gemmlab
from gemmlab.records.store import load_run

RELEASED = Path(__file__).parents[1] / "released"
RUNS = {"b32bb6f": "run", "b32bb6f on a GPU": "gpu_run", "a53b1f0": "second_run"}


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], old[key]) for key in old.keys() - {"format_version", "outside_modules"})
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("release", RUNS)
def test_every_stored_value_is_there(release):
    run = load_run(folder := RELEASED / RUNS[release])
    names = ["run.json", *run.manifest.records, *run.manifest.roofs]
    for name, loaded in zip(names, [run.manifest, *run.records, *run.roofs], strict=True):
        assert holds(json.loads(msgspec.json.encode(loaded)), json.loads((folder / name).read_text())), name


@pytest.mark.parametrize("release", RUNS)
def test_the_rows_are_those_that_the_release_wrote(release):
    written = pd.read_csv((folder := RELEASED / RUNS[release]) / "results.csv")
    rows = gemmlab.load(folder)
    for column in ("kernel", "status", "m", "rounds"):
        assert list(rows[column]) == list(written[column])
    assert list(rows.gflops) == pytest.approx(list(written.gflops), rel=1e-5, nan_ok=True)
    assert set(rows.runtime) == {"cuda" if "GPU" in release else "cpu"}
