"""In the worker: note each file that a kernel's code reads, and each library that it maps.

Notes go straight to a file, so that they outlast a crash. `dependencies` reads them.
"""

import ctypes
import importlib.util
import json
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from gemmlab.paths import PACKAGE, ROOT, is_installed
from gemmlab.storage.cache import folder as cache_folder
from gemmlab.toolchains import cache

NOTES = "dependencies"  # the file's name in the worker's scratch folder
WRITTEN = "written"  # in place of the state of a file that the kernel wrote

# The versions in a fingerprint stand for these packages, and what is in a compiler's cache follows from its inputs.
_COVERED_PACKAGES = {"numpy", "numpy.libs", "cupy", "cupyx", "cupy_backends", "cuda", "cuda_bindings.libs"}
_CACHES = ("~/.cupy", "~/.triton", "~/.nv", "~/.cache/torch", "~/.cache/numba", "~/.cache/pocl", "~/.acpp")
_CACHE_VARIABLES = (
    "CUPY_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "POCL_CACHE_DIR",
)

_Visitor = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_char_p * 2), ctypes.c_size_t, ctypes.c_void_p
)


class Recorder:
    def __init__(self, scratch: Path) -> None:
        self._file = os.open(scratch / NOTES, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        caches = (*map(os.path.expanduser, _CACHES), *filter(None, map(os.environ.get, _CACHE_VARIABLES)))
        caches += (f"{os.environ.get('XDG_CACHE_HOME', '')}/pocl",)
        self._ignored = ["/proc", "/sys", "/dev", str(scratch), str(cache_folder()), *caches]
        self._seen = set(_mapped_libraries())
        self._is_on = False
        sys.addaudithook(self._audit)
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Python asks here last, for a missing module. A kernel that does without it would use it if it came."""
        if not self._is_on:
            return
        frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
        importer = next((file for file in frames if file.startswith("/") and "/importlib/" not in file), None)
        if importer and not is_installed(Path(importer)):
            for folder in path or sys.path:
                for ending in (".py", "/__init__.py", EXTENSION_SUFFIXES[0]):
                    self._note_file(os.path.join(folder, name.rpartition(".")[2] + ending))  # noqa: PTH118

    def note(self, name: str, state: str) -> None:
        os.write(self._file, json.dumps([name, state]).encode() + b"\n")

    def note_libraries(self) -> None:
        for path in _mapped_libraries():
            self._note_file(path)

    @contextmanager
    def recording(self, is_on: bool = True) -> Iterator[None]:
        was_on, self._is_on = self._is_on, is_on
        try:
            yield
        finally:
            self._is_on = was_on

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        if event == "open" and not isinstance(arguments[0], int):
            self._opened(Path(os.path.abspath(os.fsdecode(arguments[0]))), arguments[2])  # noqa: PTH100
        elif event == "os.rename":
            self.note(os.path.abspath(os.fsdecode(arguments[1])), WRITTEN)  # noqa: PTH100
        elif event == "import" and arguments[1]:  # an extension module
            self._note_file(arguments[1])
        elif event == "ctypes.dlopen" and "/" in str(arguments[0]):  # before it is loaded, which may crash
            self._note_file(os.fsdecode(arguments[0]))

    def _opened(self, path: Path, flags: int) -> None:
        if path.parent.name == "__pycache__" and ".pyc" in path.suffixes:
            if not is_installed(path):
                # Python trusts it by the source's size and second, and so can miss an edit. It reads the source then.
                raise FileNotFoundError(path)
            if path.suffix == ".pyc":
                self._note_file(importlib.util.source_from_cache(path))
        elif flags & (os.O_WRONLY | os.O_CREAT):
            self.note(str(path), WRITTEN)
        else:
            self._note_file(str(path))

    def _note_file(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            if self._counts(path := Path(os.path.abspath(name))):  # noqa: PTH100
                with self.recording(False):
                    self.note(str(path), cache.state_of(path))

    def _counts(self, path: Path) -> bool:
        if "site-packages" in path.parts and not path.is_relative_to(PACKAGE):
            return not _COVERED_PACKAGES & set(path.parts[path.parts.index("site-packages") :][:2])
        ignored = (*self._ignored, str(PACKAGE), sysconfig.get_path("stdlib"))
        return path.is_relative_to(ROOT / "kernels") or not any(map(path.is_relative_to, ignored))


def _mapped_libraries() -> list[str]:
    """By the paths that the loader opened. /proc/self/maps would hide that one is a link, which may change."""
    names: list[str] = []

    def visit(address_and_name: Any, size: int, data: object) -> int:
        names.append(os.fsdecode(address_and_name.contents[1] or b""))
        return 0

    ctypes.CDLL(None).dl_iterate_phdr(_Visitor(visit), None)
    return [name for name in names if "/" in name]
