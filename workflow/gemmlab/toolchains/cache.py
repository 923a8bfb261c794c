"""The build cache, and the states of files by which it knows that a build still holds."""

import os
import re
import stat
from mmap import mmap
from pathlib import Path

import msgspec

from gemmlab.storage import cache, digest
from gemmlab.toolchains.base import Build

ENVIRONMENT = "the environment"  # in place of a path, for what may have read any variable
ABSENT = "absent"
FOLDER = "folder"  # or anything else that has no content
UNKNOWN = "unknown"  # it changed while it was in use; no file's state equals this

# By path: a hash of the file's content, or one of those three. With a slash at its end, a hash of a folder's names.
States = dict[str, str]

MOST_HASHED_BYTES = 2**31  # a larger file is known by its date, as the kernel that opens it has a deadline
_MADE_BY_RUNNING = {"__pycache__", ".snakemake"}


def state_of(path: str | Path, unchanged_since: float | None = None) -> str:
    if path == ENVIRONMENT:
        return digest({name: value for name, value in os.environ.items() if name != "TMPDIR"})
    try:
        status = os.lstat(path)
        if str(path).endswith("/"):
            state = _of_names({*os.listdir(path)} - _MADE_BY_RUNNING)  # noqa: PTH208
        elif stat.S_ISLNK(status.st_mode):
            target = os.readlink(path)  # noqa: PTH115
            leads_to = (
                state_of(Path(path).parent / target, unchanged_since) if Path(path).exists() else ABSENT
            )
            state = UNKNOWN if leads_to == UNKNOWN else digest(os.fsencode(target), leads_to)
        elif status.st_size > MOST_HASHED_BYTES:
            state = digest(status.st_size, status.st_ctime_ns)
        elif stat.S_ISREG(status.st_mode):
            state = cache.content_hash(path)[:16]
        else:
            return FOLDER
        return UNKNOWN if unchanged_since and os.lstat(path).st_ctime > unchanged_since else state
    except (OSError, ValueError):
        return ABSENT


def state_of_program(name: str) -> str:
    """That of the files of this name on the PATH, wherever they are."""
    paths = (f"{folder or '.'}/{name}" for folder in os.get_exec_path())
    return digest(
        list(dict.fromkeys(state_of(os.path.realpath(path)) for path in filter(os.path.exists, paths)))
    )


def _of_names(names: set[str]) -> str:
    return digest(sorted(map(os.fsencode, names)))


def reads_environment(binary: bytes | mmap) -> bool:
    """Whether compiled code links to what reads variables."""
    return bool(re.search(rb"getenv\0|environ\0", binary))


def find(key: str) -> tuple[Build, States] | None:
    """A build of this key whose files are all as they were. There may be several, as after an edit is undone."""
    for content in cache.entries(key):
        build, states = msgspec.msgpack.decode(content, type=tuple[Build, States])
        if all(state_of(path) == state for path, state in states.items()):
            return build, states
    return None


def keep(key: str, build: Build, states: States) -> None:
    if build.is_complete and UNKNOWN not in states.values():
        cache.add(key, msgspec.msgpack.encode((build, states)))
