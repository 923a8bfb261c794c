"""The cache on disk, which processes share without locks, and its memory of large files' hashes.

An entry is one file, which appears whole or not at all and is never changed. So a killed process leaves nothing that
counts. If the folder cannot be written, it just stays empty.
"""

import functools
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gemmlab.errors import UserError
from gemmlab.storage import digest, write_bytes

MOST_BYTES = 2**30
MOST_ENTRIES = 4096
REMEMBERED_FROM_BYTES = 2**22  # smaller files are hashed faster than their hash is looked up

_ENTRY = re.compile(r"[0-9a-f]{16}\.[0-9a-f]{16}")  # any other file in the folder is not ours
_hashes: dict[tuple[int, ...], str] = {}


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("GEMMLAB_CACHE") or f"{caches}/gemmlab").absolute()


def entries(key: str) -> Iterator[bytes]:
    for path in _listing(key):
        try:
            content = path.read_bytes()
        except OSError:
            continue  # another process has just made room
        if path.name == _name(key, content):  # or it is damaged
            with suppress(OSError):
                os.utime(path)
            yield content


def add(key: str, content: bytes) -> None:
    with suppress(UserError, OSError):
        write_bytes(folder() / "entries" / _name(key, content), content)
        for path in surplus(_listing(), MOST_BYTES, MOST_ENTRIES):
            path.unlink(missing_ok=True)


def surplus(paths: Iterable[Path], most_bytes: float, most: int = MOST_ENTRIES) -> Iterator[Path]:
    """The files or folders that have no room beside those that were used after them."""
    found = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            size = size_of(path) if stat.S_ISDIR(status.st_mode) else status.st_size
            found.append((status.st_mtime_ns, size, path))
    for count, (_, size, path) in enumerate(sorted(found, reverse=True), start=1):
        if (most_bytes := most_bytes - size) < 0 or count > most:
            yield path


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def content_hash(path: str | Path) -> str:
    """A file's SHA-256. It is read again only if the system says that it has been changed, moved or copied."""
    status = os.stat(path)  # noqa: PTH116  # a Path takes longer to make than all the rest
    # No program can set the time of the last change, but a second change within its tick would not show.
    tick = 0.05 if status.st_ctime_ns % 10**9 else 2
    if status.st_ctime > time.time() - tick:
        return _read_hash(path)
    identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if identity not in _hashes:
        is_large = status.st_size >= REMEMBERED_FROM_BYTES
        _hashes[identity] = _remembered_hash(path, identity) if is_large else _read_hash(path)
    return _hashes[identity]


def _remembered_hash(path: str | Path, identity: tuple[int, ...]) -> str:
    key = digest(
        os.fsencode(Path(path).name), identity[1:]
    )  # each node has its own number for a shared device
    if not (found := next(entries(key), b"").decode()):
        add(key, (found := _read_hash(path)).encode())
    return found


def _read_hash(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def tree_hash(top: Path, without: tuple[str, ...]) -> str:
    """A hash of the files in a folder of thousands, which are read again only if any has changed."""
    statuses = {}
    for place, folders, files in os.walk(top):
        folders[:] = sorted(set(folders) - set(without))
        for name in sorted(files):
            with suppress(OSError):
                status = os.stat(path := f"{place}/{name}")  # noqa: PTH116
                statuses[path] = status.st_ino, status.st_size, status.st_ctime_ns
    if not (found := next(entries(key := digest(top, statuses)), b"").decode()):
        readable = (path for path in statuses if os.access(path, os.R_OK))
        found = digest({path.removeprefix(str(top)): _read_hash(path) for path in readable})
        add(key, found.encode())
    return found


def _listing(key: str = "") -> list[Path]:
    try:
        names = os.listdir(place := folder() / "entries")  # noqa: PTH208
    except OSError:
        return []
    return [place / name for name in names if name.startswith(key) and _ENTRY.fullmatch(name)]


def _name(key: str, content: bytes) -> str:
    return f"{key}.{hashlib.sha256(content).hexdigest()[:16]}"
