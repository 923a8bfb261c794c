"""An archive that is not as it was written gets a message, and leaves nothing."""

import gzip
import hashlib
import io
import json
import random
import tarfile

import pytest

from artifact.study import refusal
from gemmlab.artifact.container import Layout, pack, unpack
from gemmlab.errors import UserError

LAYOUT = {"project": "study", "config": "c.yaml", "runs": ["published/a"], "folders": [], "code": ""}


def made(files, listed=None, /, **index):
    """`files` are contents, or the fields of headers, by name. The index has the `listed` ones."""
    listed = listed or {name: each if isinstance(each, bytes) else b"" for name, each in files.items()}
    entries = {
        name: {"bytes": len(each), "sha256": hashlib.sha256(each).hexdigest()}
        for name, each in listed.items()
    }
    first = json.dumps({"format_version": 1, "layout": LAYOUT, "files": entries} | index).encode()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, each in ({"artifact.json": first} | files).items():
            fields, data = ({}, each) if isinstance(each, bytes) else (each, b"")
            member = tarfile.TarInfo(f"artifact/{name}")
            for field, value in (fields | {"size": len(data)}).items():
                setattr(member, field, value)
            tar.addfile(member, io.BytesIO(data))
    return content.getvalue()


GOOD = made({"a": b"one"})
BAD = {
    "empty": (b"", "is damaged"),
    "a web page": (b"<html>Not found</html>", "not in gzip's format"),
    "no tar": (gzip.compress(b"text" * 500), "is damaged"),
    "another's tar": (gzip.compress(tarfile.TarInfo("x").tobuf() + bytes(1024)), "does not start with"),
    "half": (GOOD[: len(GOOD) // 2], "cut short"),
    "without its end": (GOOD[:-4], "cut short"),
    "edited": (made({"a": b"two"}, {"a": b"one"}), "checksum of 'a'"),
    "a file less": (made({"a": b""}, {"a": b"", "b": b""}), "'b' is missing"),
    "a file more": (made({"a": b"", "b": b""}, {"a": b""}), "not in its index"),
    "a way out": (made({"a/../../../out": b"x"}), "a name or a value"),
    "a folder outside": (made({}, layout=LAYOUT | {"folders": ["../../out"]}), "a name or a value"),
    "a link": (made({"a": {"type": tarfile.SYMTYPE, "linkname": ".."}, "a/out": b"x"}), "no plain file"),
    "a hard link": (made({"a": {"type": tarfile.LNKTYPE, "linkname": "artifact/artifact.json"}}), "no plain"),
    "a long header": (made({"a": {"pax_headers": {"comment": "x" * 2**20}}}), "more data than"),
    "too large": (made({}, files={"a": {"bytes": 2**40, "sha256": ""}}), "64 GiB"),
    "later": (made({}, format_version=2), "a later gemmlab"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_archive_is_refused(case, tmp_path):
    content, said = BAD[case]
    (folder := tmp_path / "mine").mkdir()
    (folder / "a.tar.gz").write_bytes(content)
    assert said in refusal(folder, "reproduce", "a.tar.gz")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["mine", "a.tar.gz"]


def test_no_flipped_bit_changes_what_is_unpacked(tmp_path):
    generator = random.Random(0)
    data = generator.randbytes(500)
    pack(tmp_path / "a.tar.gz", Layout(**LAYOUT), {"a": data})
    good, refused = (tmp_path / "a.tar.gz").read_bytes(), 0
    for place in range(0, len(good), 9):
        content = bytearray(good)
        content[place] ^= 1 << generator.randrange(8)
        (tmp_path / "b.tar.gz").write_bytes(content)
        try:
            assert unpack(tmp_path / "b.tar.gz", tmp_path / str(place)) == Layout(**LAYOUT)
            assert (tmp_path / str(place) / "a").read_bytes() == data
        except UserError:
            refused += 1
    assert refused > 0.9 * len(good) / 9  # some bits of gzip's mean nothing


def test_the_folder_must_be_new(tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(GOOD)
    assert "exists" in refusal(tmp_path, "reproduce", "a.tar.gz", "-o", ".")
    assert "Cannot read b.tar.gz" in refusal(tmp_path, "reproduce", "b.tar.gz")
