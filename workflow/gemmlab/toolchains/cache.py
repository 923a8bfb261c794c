"""The build cache, and the states of files by which it knows that a build still holds."""

import glob
import stat
from pathlib import Path

import msgspec

from gemmlab.storage import cache, digest
from gemmlab.toolchains.base import Build

ABSENT = "absent"
UNKNOWN = "unknown"  # it changed while it was in use; no file's state equals this

States = dict[str, str]  # by path: a hash of the file's content, or one of those two


def state_of(path: str | Path, unchanged_since: float | None = None) -> str:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            return ABSENT
        state = cache.content_hash(path)[:16]
        return UNKNOWN if unchanged_since and Path(path).stat().st_ctime > unchanged_since else state
    except (OSError, ValueError):
        # A pattern's state is the names that it matches.
        matches = glob.glob(str(path)) if "*" in Path(path).name else []  # noqa: PTH207
        return digest(sorted(Path(match).name for match in matches)) if matches else ABSENT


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
