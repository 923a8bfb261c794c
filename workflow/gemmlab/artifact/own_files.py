"""Which files are the user's own, and the place of each in the archive.

A *place* is a path from the project's folder, and may start with `..`. A link becomes a copy, at the place where
the kernel looked for it.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from posixpath import expanduser, normpath, relpath

from gemmlab.artifact.container import Content
from gemmlab.catalog import Kernel
from gemmlab.catalog.languages import LANGUAGES
from gemmlab.errors import UserError
from gemmlab.measure.places import Places
from gemmlab.records.format import Record
from gemmlab.storage.text import decoded
from gemmlab.system.paths import is_installed, is_shipped
from gemmlab.toolchains.cache import ABSENT, FOLDER, state_of

EXTERNAL = "external"  # the project's folder for what the config names by an absolute path
_NEVER = {".git", ".snakemake", ".env", "__pycache__"}
_NAMED_HELPER = re.compile(
    rb"""^\s*(?:#?[ \t]*(?i:include)\s*["']([^"'\n]+)["']|(?:from|import) +(\w+))""", re.M
)
_SOURCE_BYTES = 2**22


def source_of(record: Record) -> str:
    return next(iter(record.kernel.sources.values()), "")


def is_users(key: str, state: str) -> bool:
    """Whether a record's dependency is a path of the user's, and not of the machine's software or settings."""
    if not key.startswith(("./", "~/", "/")):
        return False
    path, project = _absolute(Places().path(key)), Path.cwd()
    if path.is_relative_to(project):
        inner = path.relative_to(project)
        is_software = is_installed(inner) or any((folder / "conda-meta").is_dir() for folder in inner.parents)
        return not (is_software or is_shipped(path) or is_never_packed(inner))
    if state == ABSENT or is_installed(path) or is_shipped(path) or path.is_relative_to(sys.base_prefix):
        return False
    if key.startswith("./") and not key.startswith(
        "./../"
    ):  # it was reached from one of the project's folders
        return not is_never_packed(path)
    apart = [each for each in (path, *path.parents) if not project.is_relative_to(each)]
    # Hidden ones hold libraries' caches and credentials. A compiler or a toolkit has these two side by side.
    if any(
        each.name.startswith(".") or ((each / "bin").is_dir() and any(each.glob("lib*/"))) for each in apart
    ):
        return False
    return not path.exists() or path.stat().st_uid == project.stat().st_uid


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f", and {len(names) - 5} more" if len(names) > 5 else "")


def is_never_packed(path: Path) -> bool:
    return bool(_NEVER & set(path.parts))


def _absolute(path: str | Path) -> Path:
    return Path(normpath(Path.cwd() / expanduser(path)))


class OwnFiles:
    def __init__(self) -> None:
        self.contents: dict[str, Content] = {}  # by place
        self.folders: set[str] = set()
        self.notes: list[str] = []  # on what is left out
        self.shipped: set[Path] = set()  # those in gemmlab's own `kernels/`, which the wheel must have
        self.origins: set[Path] = set()  # of what lay outside the project
        self._moved: dict[Path, str] = {}  # the places of folders that are not at their relative paths

    def put(self, place: str, content: Content) -> None:
        known = self.contents[place] = self.contents.get(place) or content  # an empty stand-in gives way
        if isinstance(known, Path) and isinstance(content, Path) and not known.samefile(content):
            raise UserError(f"{known} and {content} would be one file once their links are copies.")

    def add_named(self, text: str) -> str:
        """A file that the config names, which only gemmlab reads. Returns its place."""
        path, place = Path(expanduser(text)), relpath(_absolute(text))
        if path.is_absolute() and place.startswith("../"):
            place = f"{EXTERNAL}/{state_of(path.resolve())[:8]}/{path.name}"
        self.put(place, path)
        return place

    def add_kernels(self, named: Iterable[str], kernels: Sequence[Kernel], records: Sequence[Record]) -> None:
        """`named` are the folders that the config gives. The records are of these very kernels."""
        self.shipped |= {path for kernel in kernels if is_shipped(kernel.path) for path in _named_by(kernel)}
        kernels = [kernel for kernel in kernels if not is_shipped(kernel.path)]
        read = {
            key: state
            for record in records
            for key, state in record.dependencies.items()
            if state != ABSENT and is_users(key, state) and state_of(Places().path(key)) == state
        }
        opened = {key for record in records for key in record.dependencies.keys() - record.unopened}
        sources = [str(path) for kernel in kernels for path in _named_by(kernel)]
        every = [*sources, *(Places().path(key) for key in read)]
        for text in named:
            if os.path.isabs(expanduser(text)) and not _absolute(text).is_relative_to(Path.cwd()):  # noqa: PTH117
                self._move(_absolute(text), map(_absolute, every))
        for kernel in kernels:  # one that is a link may find its helpers beside the real file
            if not (real := kernel.path.resolve().parent).is_relative_to(Path.cwd()):
                self._moved.setdefault(real, self.place_of(kernel.path.parent))
        for path in sources:
            self._add_read(path)
        self._note_left_out(records)
        near = {_absolute(key) for key in read if key.startswith("./")}
        for key, state in read.items():
            path = Places().path(key)
            if _absolute(path) in near or any(map(_absolute(path).is_relative_to, self._moved)):
                # Build tools and their caches go by a source's date, and open it on a machine that is new to them.
                self._add_read(path, is_needed=key in opened or Path(path).suffix in LANGUAGES)
            elif state != FOLDER:
                raise UserError(
                    f"A kernel reads {key} by that path, which an evaluator's machine lacks. Make a link to it in "
                    "the project, use the link's relative path, and run the study again."
                )

    def _note_left_out(self, records: Sequence[Record]) -> None:
        """Nobody need be told of the system's files and Python's."""
        paths = {
            _absolute(Places().path(key))
            for record in records
            for key, state in record.dependencies.items()
            if key.startswith(("./", "~/", "/"))
            and state not in (ABSENT, FOLDER)
            and not is_users(key, state)
        }
        paths = {path for path in paths if path.is_file() and not is_installed(path.resolve())}
        if names := sorted(str(path) for path in paths if not path.is_relative_to(sys.base_prefix)):
            self.notes.append(
                f"Read, but left out as this machine's software or settings: {first_few(names)}."
            )

    def place_of(self, path: str | Path) -> str:
        path = _absolute(path)
        if not path.is_relative_to(Path.cwd()):
            for folder in (path, *path.parents):
                if folder in self._moved:
                    return normpath(f"{self._moved[folder]}/{path.relative_to(folder)}")
        return relpath(path)

    def _move(self, folder: Path, paths: Iterable[Path]) -> None:
        """With as much around it as its kernels read, short of the folders that say whose it is."""
        shared = (Path(os.path.commonpath([folder, path])) for path in paths)
        personal = (Path.cwd(), Path(expanduser("~")))
        apart = [each for each in shared if not any(other.is_relative_to(each) for other in personal)]
        self._moved.setdefault(min([folder, *apart]), f"{EXTERNAL}/{len(self._moved) + 1}")

    def _add_read(self, path: str, is_needed: bool = True) -> None:
        place = self.place_of(path)
        if path.endswith("/"):
            self.notes.append(f"A kernel lists {place}/, of which only the files that it read are packed.")
        if Path(path).is_file():
            self.put(place, Path(path) if is_needed else b"")
            if not _absolute(path).is_relative_to(Path.cwd()):
                self.origins.add(_absolute(path))
        # On the way to x/../y, the system looks for x.
        ways = [each for each in (Path(path), *Path(path).parents) if each.is_dir() and each.name != ".."]
        self.folders |= {place for place in map(self.place_of, ways) if not place.startswith("..")}


def _named_by(kernel: Kernel) -> Iterator[Path]:
    """What its header and its text name. A machine that skips the kernel, or takes another `#if`, reads less."""
    names = (*kernel.sources, *kernel.header.uses)
    waiting, seen = [kernel.path, *(kernel.path.parent / name for name in names)], set()
    for path in waiting:
        if path.is_file() and _absolute(path) not in seen and not is_never_packed(path):
            seen.add(_absolute(path))
            yield path
            with path.open("rb") as file:
                found = _NAMED_HELPER.findall(decoded(file.read(_SOURCE_BYTES)).encode())
            helpers = (os.fsdecode(header or module + b".py") for header, module in found)
            waiting += [
                path.parent / name for name in helpers if not name.startswith("/") and "\0" not in name
            ]
