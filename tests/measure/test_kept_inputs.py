"""`bench` makes large inputs once, and is never the worse for its cache."""

import itertools
import os
from types import SimpleNamespace

import pytest

from gemmlab.measure import inputs
from gemmlab.storage.cache import size_of
from gemmlab.study import kept_inputs
from gemmlab.study.kept_inputs import kept
from suite.harness import problem


def folder(name):
    return f"{name}-0123456789"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(inputs, "QUICK_FLOPS", 0)
    monkeypatch.setattr(kept_inputs.shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))
    return tmp_path / "cache/inputs"


@pytest.fixture
def named(tmp_path, store):
    """Inputs in a new scratch folder."""
    count = itertools.count()
    return lambda name: inputs.Inputs(
        problem("matmul", (8, 8, 8)), 0, tmp_path / str(next(count)) / folder(name)
    )


def was_kept(each):
    with kept([each]):
        was_there = each.seal.exists()
        each.ensure()
        assert each.load()[0].matrix("a").shape == (8, 8)
    return was_there


def test_they_are_made_once_and_again_when_damaged(named, store):
    assert [was_kept(named("one")) for _ in range(2)] == [False, True]
    (store / folder("one") / "reference.npy").write_bytes(b"damaged")
    assert [was_kept(named("one")) for _ in range(2)] == [False, True]


def test_the_least_recently_used_go_first_but_none_that_is_in_use(named, store, monkeypatch):
    was_kept(named("first"))
    monkeypatch.setattr(kept_inputs, "MOST_BYTES", size_of(store / folder("first")) * 5 // 2)
    was_kept(named("second"))
    for age, name in enumerate(("first", "second")):
        os.utime(store / folder(name), (age, age))
    for name in ("first", "third"):
        was_kept(named(name))
    assert sorted(entry.name for entry in store.iterdir()) == [folder("first"), folder("third")]
    with kept([named("first"), named("third")]):
        was_kept(named("fourth"))
    assert sorted(entry.name for entry in store.iterdir()) == [folder("first"), folder("third")]


def test_the_users_folders_stay_and_take_no_room(named, store, monkeypatch):
    was_kept(named("first"))
    monkeypatch.setattr(kept_inputs, "MOST_BYTES", size_of(store / folder("first")) * 3 // 2)
    users = [
        store / name for name in ("my_dataset/a", f"{folder('alike')}/a", f"{folder('first')}/notes", "loose")
    ]
    for file in users:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(bytes(2**16))
    assert [was_kept(named(name)) for name in ("second", "second", "alike")] == [False, True, False]
    assert all(file.exists() for file in users)


def test_a_cache_that_cannot_be_written_fails_nothing(named, store):
    store.parent.write_text("a file")
    assert [was_kept(named("one")) for _ in range(2)] == [False, False]
