"""What a job really read, as its record keeps it, and whether all that is still the same.

Only running a kernel shows what it depends on. So a fingerprint covers what is known beforehand, and the record
lists the rest by content. Paths are relative to the project, so that a copy is judged by its own files.
"""

import importlib.metadata
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from gemmlab.catalog import Kernel
from gemmlab.catalog.languages import LANGUAGES
from gemmlab.measure.host import Host
from gemmlab.measure.recorder import WRITTEN
from gemmlab.paths import ROOT, is_installed, is_system
from gemmlab.storage import digest
from gemmlab.storage.text import decoded
from gemmlab.toolchains import TOOLCHAINS
from gemmlab.toolchains.builder import KERNEL, MISSING_FILE, SETTINGS, VERSIONS
from gemmlab.toolchains.cache import ABSENT, UNKNOWN, States, state_of

MOST_SOURCE_BYTES = 2**20  # of the text that a record keeps
_INSTALLATIONS = {"$GEMMLAB": ROOT / "kernels", "$PYTHON": Path(sys.prefix)}


class Dependencies:
    """Those of one job, gathered from the notes of its workers."""

    def __init__(self, kernel: Kernel, siblings: Mapping[str, Kernel]) -> None:
        self._kernel, self._siblings = kernel, siblings
        self._states: States = {}
        self._is_new: dict[str, bool] = {}  # of each file that it wrote: whether it had not read it before

    def read(self, notes: Path, scratch: Path, swept_compiler: bool = False) -> None:
        """A compiler that the sweep names is in the fingerprint, and must not pass for the usual one."""
        unusual = [kind + self._kernel.toolchain for kind in (SETTINGS, VERSIONS)] if swept_compiler else []
        for line in notes.read_bytes().split(b"\n")[:-1] if notes.exists() else []:
            name, state = json.loads(line)
            name = os.path.normpath(name) if name.startswith("/") and ".." not in name else name
            if state == WRITTEN:
                self._is_new.setdefault(name, self._states.get(name, ABSENT) == ABSENT)
            elif not name.startswith(str(scratch)) and name not in unusual:
                self._states[name] = state if self._states.get(name, state) == state else UNKNOWN

    def stored(self) -> States:
        # A file that it made and then read, such as its tuning, counts as it left it. One that it updates
        # would never be the same again.
        states = {
            name: state_of(name) if name in self._is_new else state
            for name, state in self._states.items()
            if self._is_new.get(name, True)
        }
        is_tied = self._name_the_project()
        return {key: state for name, state in states.items() for key in _keys(name, is_tied)}

    def toolchains(self) -> list[str]:
        return [self._kernel.toolchain, *self._named(VERSIONS)]

    def packages(self) -> dict[str, str]:
        """The versions of the packages whose modules it imported."""
        files = [name for name in self._states if name.endswith(".py")]
        modules = {Path(name.partition("-packages/")[2].partition("/")[0]).stem for name in files} - {
            "",
            "gemmlab",
        }
        by_module = importlib.metadata.packages_distributions() if modules else {}
        names = sorted({package for module in modules for package in by_module.get(module, [])})
        return {name: importlib.metadata.version(name) for name in names}

    def sources(self) -> dict[str, str]:
        """The text of its own file, then of the kernels that it builds on, and of the helpers near them."""
        kernels = [
            self._kernel,
            *(self._siblings[name] for name in self._named(KERNEL) if name in self._siblings),
        ]
        contents = {kernel.path: kernel.content for kernel in kernels}
        room = MOST_SOURCE_BYTES
        for path in self._own_files():
            is_near = any(path.is_relative_to(kernel.path.parent.parent) for kernel in kernels)
            if is_near and path.suffix in LANGUAGES and (room := room - path.stat().st_size) >= 0:
                contents.setdefault(path, path.read_bytes())
        texts: dict[str, str] = {}
        for path, content in contents.items():
            name = os.path.relpath(path, self._kernel.path.parent) if path.name in texts else path.name
            texts[name] = decoded(content)
        return texts

    def _named(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self._states if name.startswith(prefix)]

    def _own_files(self) -> list[Path]:
        """Those that are not installed, and are still as they were read."""
        paths = {
            Path(os.path.normpath(name)): state
            for name, state in self._states.items()
            if name.startswith("/")
        }
        return [
            path
            for path, state in paths.items()
            if not is_installed(path) and ABSENT != state == state_of(path)
        ]

    def _name_the_project(self) -> bool:
        """Whether anything spells out the project's folder, so that a copy may still read the original's files."""
        small = (path for path in self._own_files() if path.stat().st_size < MOST_SOURCE_BYTES)
        variables = (
            os.environ.get(name, "") for each in self.toolchains() for name in TOOLCHAINS[each].variables
        )
        texts = [
            decoded(self._kernel.content).encode(),
            *map(Path.read_bytes, small),
            *map(os.fsencode, variables),
        ]
        return any(
            bytes(Path.cwd()) + b"/" in text for text in [*texts, os.fsencode(repr(self._kernel.header))]
        )


class Present:
    """The states of dependencies now. `host` is None on a cluster, whose nodes have systems of their own."""

    def __init__(self, host: Host | None) -> None:
        self._host = host
        self._states: dict[str, str | None] = {}

    def agrees_with(self, stored: States, siblings: Mapping[str, Kernel]) -> bool:
        return all(self._state(key, siblings) in (state, None) for key, state in stored.items())

    def _state(self, key: str, siblings: Mapping[str, Kernel]) -> str | None:
        """None if it cannot be told from here."""
        if key.startswith(KERNEL):
            return kernel.hash if (kernel := siblings.get(key.removeprefix(KERNEL))) else ABSENT
        if key not in self._states:
            self._states[key] = self._look_up(key)
        return self._states[key]

    def _look_up(self, key: str) -> str | None:
        if key == MISSING_FILE:
            return ABSENT
        if key.startswith(SETTINGS):
            return TOOLCHAINS[key.removeprefix(SETTINGS)].settings()
        if key.startswith(VERSIONS):
            versions = self._host.versions.get(key.removeprefix(VERSIONS)) if self._host else None
            return None if not self._host else ABSENT if versions is None else digest(versions)
        start, _, rest = key.partition("/")
        path = _INSTALLATIONS[start] / rest if start in _INSTALLATIONS else Path(key)
        if not self._host and path.is_absolute() and (is_system(path) or (not start and not path.exists())):
            return None
        return state_of(path)


def _keys(name: str, is_tied: bool) -> Iterable[str]:
    if not name.startswith("/"):
        return [name]
    path, project = Path(name), Path.cwd()
    if ".." in path.parts:
        # Only as far as it exists: `gone/../x.h` is absent even if `x.h` is there.
        start = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112  # Path's raises
        return [f"{key}/{path.relative_to(start)}" for key in _keys(str(start.resolve()), is_tied)]
    for variable, folder in _INSTALLATIONS.items():
        if path.is_relative_to(folder) and not project.is_relative_to(folder):
            return [str(variable / path.relative_to(folder))]
    is_inside = path.is_relative_to(project)
    if is_installed(path) and not (is_inside and project.parent != project):
        return [str(path)]
    # A file outside the project may have been reached by a relative path or by an absolute one.
    relative = f"./{os.path.relpath(path, project)}" if path != project else "."
    return [relative] if is_inside and not is_tied else [relative, str(path)]
