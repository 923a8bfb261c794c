"""The build cache gives a build back only while all that went into it is the same."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from gemmlab.catalog import read_kernel
from gemmlab.model import Precision
from gemmlab.storage import cache
from gemmlab.toolchains.builder import Builder

FLOAT32 = Precision.parse("float32")


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """What a helper returns when a new builder builds it. `answer.builds()` counts the compiler's runs."""
    for name in ("cache", "scratch"):
        (tmp_path / name).mkdir()
    (tmp_path / "runs").touch()
    (compiler := tmp_path / "counting cc").write_text(
        f'#!/bin/sh\necho "$*" >> "{tmp_path}/runs"\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", f"'{compiler}'")
    monkeypatch.setenv("GEMMLAB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "k.c").write_text('// /// kernel\n// operation = "add"\n// ///\n')
    (tmp_path / "helper.h").write_text('#include "value.h"\nint answer(void) { return VALUE + MORE; }')
    (tmp_path / "value.h").write_text("#define VALUE 1")
    kernel = read_kernel(tmp_path / "k.c")

    def answer(more=0):
        builder = Builder(kernel, {}, FLOAT32, tmp_path / "scratch")
        return builder.helper(tmp_path / "helper.h", {"MORE": more}, FLOAT32, kernel).answer()

    answer.builds = lambda: (tmp_path / "runs").read_text().count(" -c ")
    return answer


def entries():
    return list((cache.folder() / "entries").iterdir())


def test_only_what_has_changed_is_built_again(answer, tmp_path):
    assert (answer(), answer(), answer.builds()) == (1, 1, 1)
    assert (answer(more=10), answer.builds()) == (11, 2)
    times = (header := tmp_path / "value.h").stat()
    header.write_text("#define VALUE 2")
    os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (answer(), answer.builds()) == (2, 3)
    header.write_text("#define VALUE 1")
    assert (answer(), answer.builds()) == (1, 3)


def test_a_header_that_it_looked_for_is_noticed_without_a_watcher(answer, tmp_path):
    (tmp_path / "value.h").write_text(
        '#if __has_include("new.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif'
    )
    assert answer() == 1
    (tmp_path / "new.h").touch()
    assert answer() == 2


def test_a_damaged_entry_is_built_again(answer):
    answer()
    for entry in entries():
        entry.write_bytes(entry.read_bytes()[:-10])
    assert (answer(), answer(), answer.builds()) == (1, 1, 2)


def test_a_folder_that_cannot_be_written_only_costs_time(answer, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMLAB_CACHE", str(tmp_path / "value.h" / "cache"))
    assert (answer(), answer(), answer.builds()) == (1, 1, 2)


def test_the_entries_that_were_used_longest_ago_make_room(answer, monkeypatch):
    answer()
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * sum(entry.stat().st_size for entry in entries()))
    for more in (1, 0, 2):
        answer(more)
    assert sum(entry.stat().st_size for entry in entries()) <= cache.MOST_BYTES
    assert (answer(0), answer.builds()) == (1, 3)
    assert (answer(1), answer.builds()) == (2, 4)


def test_a_file_of_the_users_in_its_folder_is_not_evicted(answer, monkeypatch):
    answer()
    (notes := cache.folder() / "entries/notes.txt").write_text("the user's")
    monkeypatch.setattr(cache, "MOST_BYTES", 0)
    answer(1)
    assert entries() == [notes]


def test_builders_share_it_while_it_is_too_small_for_them(answer, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, [0, 1, 2] * 4)) == [1, 2, 3] * 4


def test_a_header_that_is_edited_during_the_build_is_not_trusted(answer, tmp_path):
    compiler = tmp_path / "counting cc"
    edit = (
        f"""case "$*" in *-shared*) sleep 0.05; echo '#define VALUE 2' > "{tmp_path}/value.h";; esac\nexec"""
    )
    compiler.write_text(compiler.read_text().replace("exec", edit))
    assert (answer(), answer()) == (1, 2)
