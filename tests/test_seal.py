import hashlib
import os
import shutil
import time

import pytest

from gemmlab.storage.seal import is_intact, seal_folder

TICK = 0.06  # of the clock that dates files, at most


@pytest.fixture
def sealed(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    for name in ("one", "two"):
        (folder / name).write_text(name)
    time.sleep(TICK)
    seal_folder(folder / "seal")
    return folder / "seal"


@pytest.fixture
def hashed(sealed, monkeypatch):
    names, digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, kind: names.append(file.name) or digest(file, kind)
    )
    return names


def test_untouched_files_are_not_read(sealed, hashed):
    assert is_intact(sealed)
    assert hashed == []


def test_a_copy_is_read_once(sealed, hashed, tmp_path):
    copy = shutil.copytree(sealed.parent, tmp_path / "copy") / "seal"
    time.sleep(TICK)
    assert is_intact(copy) and is_intact(copy)
    assert len(hashed) == 2


def test_a_change_that_keeps_the_size_and_the_date_is_seen(sealed):
    status = (file := sealed.with_name("one")).stat()
    file.write_text("eno")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not is_intact(sealed)


@pytest.mark.parametrize("content", [b"", b'{"one": [1', b'{"\xff": [1, ""]}', b"[]"])
def test_a_damaged_seal_vouches_for_nothing(sealed, content):
    sealed.write_bytes(content)
    assert not is_intact(sealed)
