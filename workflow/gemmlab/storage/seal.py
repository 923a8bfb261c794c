"""Tell whether files are still as they were written.

A seal is a file that lists others with a hash of each. It is written after them, so it also says that they are
all there.
"""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from gemmlab.errors import UserError
from gemmlab.storage import write_bytes
from gemmlab.storage.cache import content_hash


def seal(path: Path, files: Iterable[Path]) -> None:
    hashes = {os.path.relpath(file, path.parent): content_hash(file) for file in files}
    write_bytes(path, msgspec.json.encode(hashes))


def seal_folder(path: Path) -> None:
    """Seal the files beside `path`, whatever they are, except hidden ones."""
    seal(path, sorted(set(path.parent.glob("[!.]*")) - {path}))


def sealed(path: Path) -> dict[str, object]:
    """The hash of each file, by its name. A seal that is missing or damaged has none."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, object])
    except (OSError, ValueError):
        return {}


def is_intact(path: Path) -> bool:
    """Whether the seal is there, and each of its files with the same content."""
    hashes = sealed(path)
    try:
        return bool(hashes) and all(content_hash(path.parent / name) == hashes[name] for name in hashes)
    except (OSError, ValueError):
        return False


def discard_if_broken(path: Path) -> None:
    """To Snakemake a seal stands for its files, so it makes them again when the seal is gone."""
    if not is_intact(path):
        discard(path)


def discard(path: Path) -> None:
    if path.exists():
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot make the files of {path} again: {error.strerror}.") from error
