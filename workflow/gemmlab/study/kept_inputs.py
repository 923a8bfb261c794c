"""Keep the large inputs of `bench` in the cache, as their references take longer than the measurement.

They are made in the scratch folder and moved afterwards, so a cache that is full or read-only fails nothing.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gemmlab.measure.inputs import Inputs
from gemmlab.storage import cache
from gemmlab.storage.seal import is_intact, sealed

MOST_BYTES = 2**32  # two float32 products at 8192


@contextmanager
def kept(every: Iterable[Inputs]) -> Iterator[None]:
    """Link their folders to those that are kept, and keep the others afterwards. Users' files are never kept."""
    worth_it = [inputs for inputs in dict.fromkeys(every) if not (inputs.files or inputs.is_quick)]
    with ExitStack() as in_use:
        for inputs in worth_it:
            with suppress(OSError):
                in_use.enter_context(_locked(entry := _store() / inputs.folder.name, fcntl.LOCK_SH))
                if is_intact(entry / inputs.seal.name):
                    os.utime(entry)
                    inputs.folder.parent.mkdir(parents=True, exist_ok=True)
                    inputs.folder.symlink_to(entry)
        yield
    for inputs in worth_it:
        if inputs.seal.exists() and not inputs.folder.is_symlink():
            with suppress(OSError):
                _keep(inputs.seal)


def _keep(seal: Path) -> None:
    """The seal moves first, so a copy that is cut short is known to be ours, is never used, and goes in its turn."""
    if (room := MOST_BYTES - cache.size_of(seal.parent)) < 0:
        return
    _store().mkdir(parents=True, exist_ok=True)
    with _locked(_store(), fcntl.LOCK_EX):
        ours, new = (
            [each for each in _store().iterdir() if _is_ours(each / seal.name)],
            _store() / seal.parent.name,
        )
        for entry in {*cache.surplus(ours, room), *({new} & set(ours))}:
            with _locked(entry, fcntl.LOCK_EX):
                shutil.rmtree(entry)
        if shutil.disk_usage(_store()).free > 2 * MOST_BYTES:  # it must not be what fills a disk
            new.mkdir()
            for name in (seal.name, *sealed(seal)):
                shutil.move(seal.with_name(name), new)


def _is_ours(seal: Path) -> bool:
    """Whether its folder is named as inputs are, and holds nothing but what it lists."""
    names = sealed(seal) if re.fullmatch(r".+-[0-9a-f]{10}", seal.parent.name) else {}
    return bool(names) and {file.name for file in seal.parent.iterdir()} <= {seal.name, *names}


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    """Raises OSError if another process is in the way."""
    file = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(file)


def _store() -> Path:
    return cache.folder() / "inputs"
