import json

import msgspec
import pytest
from msgspec.structs import replace

from gemmlab.errors import UserError
from gemmlab.records import store
from gemmlab.records.format import FORMAT_VERSION, Record
from records.runs import CPU, GPU, record, row, run

SAVED = record("k", row(1.5, 2.5, point={"TILE": 8, "MULTIPLY": "x"}, checksum="0x00000001"))


def saved_with(folder, **changes):
    """As a later release might store it."""
    store.save(path := folder / "record.json", msgspec.to_builtins(SAVED) | changes)
    return path


def test_a_run_comes_back_as_it_was_saved(tmp_path):
    saved = run(SAVED)
    store.save(tmp_path / "box" / saved.manifest.records[0], SAVED)
    store.save(tmp_path / "box" / store.MANIFEST, saved.manifest)
    assert store.load_run(tmp_path / "box") == saved
    with pytest.raises(UserError, match=r"not a finished run.* Runs inside it: .*box"):
        store.load_run(tmp_path)


def test_a_field_that_was_added_within_the_version_is_ignored(tmp_path):
    assert store.load(saved_with(tmp_path, newer=1), Record) == SAVED


def test_a_later_format_asks_for_an_upgrade_whatever_it_holds(tmp_path):
    path = saved_with(tmp_path, format_version=FORMAT_VERSION + 1, measurements="another layout")
    with pytest.raises(UserError, match=f"format version {FORMAT_VERSION + 1}. Upgrade"):
        store.load(path, Record)


@pytest.mark.parametrize("content", [b"", b'{"format_version": 1, "gemm', b'{"format_version": 1}', b"[]"])
def test_a_damaged_record_is_named(content, tmp_path):
    (path := tmp_path / "record.json").write_bytes(content)
    with pytest.raises(UserError, match=r"record\.json is damaged"):
        store.load(path, Record)


def test_no_altered_letter_or_digit_gets_past(tmp_path):
    content = (path := saved_with(tmp_path)).read_bytes()
    for place in (place for place, byte in enumerate(content) if chr(byte).isalnum()):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(UserError, match=r"record\.json is damaged"):
            store.load(path, Record)


def test_another_layout_is_no_damage(tmp_path):
    path = saved_with(tmp_path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True), newline="\r\n")
    assert store.load(path, Record) == SAVED


@pytest.mark.parametrize(
    ("one", "other", "says"),
    [
        ({}, {"cpu": replace(CPU, model="Another")}, "A CPU.*Another"),
        ({}, {"threads": 64}, "4 threads.*64 threads"),
        ({"gpu": GPU}, {"gpu": replace(GPU, model="Another")}, "A GPU.*Another"),
        ({"gpu": GPU}, {"gpu": replace(GPU, multiprocessors=16)}, "132 multiprocessors.*16 multiprocessors"),
    ],
)
def test_different_hardware_is_not_pooled(one, other, says):
    with pytest.raises(UserError, match=f"different hardware.*{says}"):
        run(record("one", row(1), **one), record("other", row(1), **other))


def test_the_gpus_host_may_differ_from_the_cpu_nodes():
    pooled = run(record("g", row(1), gpu=GPU, cpu=replace(CPU, model="Another")), record("c", row(1)))
    assert (pooled.cpu, pooled.gpu) == (CPU, GPU)
