"""The archive as a file: a tar in gzip, with an index first that has the checksum of every other member."""

import gzip
import hashlib
import io
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Annotated

import msgspec

from gemmlab.errors import UserError
from gemmlab.storage import atomic, ledger

TOP = "artifact"  # the folder that it unpacks to
INDEX = "artifact.json"
FORMAT_VERSION = 1
MOST_BYTES = 64 * 2**30
MOST_FILES = 100_000
_MOST_INDEX_BYTES = 2**25
_MOST_HEADER_BYTES = 2**16
_CHUNK = 2**20

Content = bytes | Path
# A path that cannot leave the folder in which it starts.
_Name = Annotated[str, msgspec.Meta(pattern=r"(?s)\A(?!/)(?!(.*/)?\.\.(/|\Z))[^\0]+\Z")]


class Layout(msgspec.Struct):
    """Where its parts are, and what measured them."""

    project: _Name
    config: _Name  # from the project
    runs: Annotated[list[_Name], msgspec.Meta(min_length=1)]  # the study's own comes first
    folders: Annotated[list[_Name], msgspec.Meta(max_length=MOST_FILES)]  # that a kernel needs, even if empty
    code: str  # a hash of gemmlab's


class _File(msgspec.Struct):
    bytes: Annotated[int, msgspec.Meta(ge=0)]
    sha256: str


class _Index(msgspec.Struct):
    format_version: int
    layout: Layout
    files: dict[_Name, _File]


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def is_program(content: Content) -> bool:
    return isinstance(content, Path) and bool(content.stat().st_mode & 0o100)


def opened(content: Content) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def check_size(sizes: Iterable[int]) -> None:
    sizes = list(sizes)
    if len(sizes) > MOST_FILES or sum(sizes) > MOST_BYTES:
        raise UserError(
            f"an archive may hold {MOST_FILES:,} files and {MOST_BYTES // 2**30} GiB, and this one has "
            f"{len(sizes):,} files and {sum(sizes) / 2**30:,.1f} GiB."
        )


def pack(path: Path, layout: Layout, contents: Mapping[str, Content]) -> None:
    """No header has an owner, a time or the archive's own name, so the same contents give the same bytes."""
    files = {name: _entry(contents[name]) for name in sorted(contents)}
    index = msgspec.json.format(msgspec.json.encode(_Index(FORMAT_VERSION, layout, files)))
    with atomic(path) as scratch, scratch.open("wb") as file:
        with (
            gzip.GzipFile("", "wb", 6, file, mtime=0) as stream,
            tarfile.open(fileobj=stream, mode="w") as tar,
        ):
            for name, content in [(INDEX, index), *sorted(contents.items())]:
                member = tarfile.TarInfo(f"{TOP}/{name}")
                member.size, member.mode = size_of(content), 0o755 if is_program(content) else 0o644
                with opened(content) as source:
                    tar.addfile(member, source)
        for name in (name for name in files if files[name] != _entry(contents[name])):
            raise UserError(f"{name} changed while it was being packed. Try again.")
    ledger.enter_single(path)


def _entry(content: Content) -> _File:
    with opened(content) as file:
        return _File(size_of(content), hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]


def unpack(path: Path, folder: Path) -> Layout:
    """Make `folder`, once every member has proved whole.

    Only the files of the index are written, as plain files. So no link exists through which one could lead outside.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file, tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
            layout = _extract(_Rationed(fileobj=file), Path(scratch, TOP))
            Path(scratch, TOP).rename(folder)
            return layout
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except EOFError:
        raise UserError(f"{path} is cut short. Download it again.") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, ValueError, RecursionError) as error:
        cause = "it is not in gzip's format" if "Not a gzipped" in str(error) else error
        raise UserError(f"{path} is damaged, or is not as `gemmlab archive` wrote it: {cause}.") from None
    except OSError as error:
        raise UserError(f"Cannot unpack {path} into {folder}: {error.strerror}.") from None


class _Rationed(gzip.GzipFile):
    """tarfile keeps a header in memory, however long it claims to be."""

    ration = _MOST_HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        self.ration -= size or 0
        if self.ration < 0 or size is None or size < 0:
            raise ValueError("it has more data than its index allows")
        return super().read(size)


def _extract(stream: _Rationed, folder: Path) -> Layout:
    with tarfile.open(fileobj=stream, mode="r:") as tar:
        first = tar.next()
        if not first or first.name != f"{TOP}/{INDEX}" or first.size > _MOST_INDEX_BYTES:
            raise ValueError(f"it does not start with {TOP}/{INDEX}")
        index = _read_index(_copy(tar, stream, first, folder / INDEX).read_bytes())
        check_size(file.bytes for file in index.files.values())
        if (needed := sum(file.bytes for file in index.files.values())) > shutil.disk_usage(folder).free:
            raise UserError(f"it unpacks to {needed / 2**30:,.1f} GiB, for which this disk has no room.")
        for name, file in index.files.items():
            member = tar.next()
            if not member or (member.name, member.size) != (f"{TOP}/{name}", file.bytes):
                raise ValueError(f"{name!r} is missing, or has another size")
            if _entry(_copy(tar, stream, member, folder / name)) != file:
                raise ValueError(f"the checksum of {name!r} does not match")
        if extra := tar.next():
            raise ValueError(f"{extra.name!r} is not in its index")
    while stream.read(tarfile.BLOCKSIZE):  # gzip's own checksum is at the end
        pass
    for name in index.layout.folders:
        (folder / name).mkdir(parents=True, exist_ok=True)
    return index.layout


def _read_index(text: bytes) -> _Index:
    try:
        version = msgspec.json.decode(text, type=dict[str, object]).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError("a later gemmlab wrote it. Install the one inside it, as its README.md says.")
        return msgspec.json.decode(text, type=_Index)
    except msgspec.DecodeError as error:
        raise ValueError(f"its index has a name or a value that none may have ({error})") from None


def _copy(tar: tarfile.TarFile, stream: _Rationed, member: tarfile.TarInfo, path: Path) -> Path:
    if member.type != tarfile.REGTYPE or member.issparse() or not (source := tar.extractfile(member)):
        raise ValueError(f"{member.name!r} is no plain file")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o777 if member.mode & 0o100 else 0o666, exist_ok=False)
    stream.ration = member.size + _MOST_HEADER_BYTES
    with path.open("wb") as file:
        shutil.copyfileobj(source, file, _CHUNK)
    return path
