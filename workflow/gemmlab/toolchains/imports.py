"""How a Python kernel finds the helpers beside it."""

import builtins
import sys
import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from gemmlab.catalog import Kernel
from gemmlab.storage import digest
from gemmlab.storage.text import decoded
from gemmlab.system.paths import is_installed


class _Imports:
    """Each folder of kernels has its own `sys.path` and its own modules, so two may both have a `_util.py`."""

    def __init__(self) -> None:
        self._current: tuple[object, Path] | None = None
        self._shared: set[str] = set()
        self._first_path: list[str] = []
        self._other_threads: set[threading.Thread] = set()
        self._put_away: dict[tuple[object, Path], tuple[list[str], dict[str, ModuleType]]] = {}

    def switch_to(self, builder: object, folder: Path) -> None:
        if (builder, folder) == self._current:
            return
        self.leave()
        self._first_path = sys.path[:]
        self._current, self._shared = (builder, folder), set(sys.modules)
        self._other_threads = set(threading.enumerate()) - {threading.current_thread()}
        sys.meta_path = [self, *sys.meta_path]  # a new list, as another thread may be going through the old
        sys.path[:], modules = self._put_away.get(self._current, ([*self._first_path, str(folder)], {}))
        sys.modules.update(modules)
        # The other folders come last, for a helper that another kernel imports only once it is called.
        sys.path += [
            str(other) for owner, other in self._put_away if owner is builder and str(other) not in sys.path
        ]

    def leave(self) -> None:
        if self._current:
            own = [name for name in sys.modules.keys() - self._shared if _is_a_helper(sys.modules[name])]
            self._put_away[self._current] = sys.path[:], {name: sys.modules.pop(name) for name in own}
            self._current, sys.path[:] = None, self._first_path
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """Finds nothing, but notes what the program's own threads import meanwhile, which is theirs to keep."""
        if threading.current_thread() in self._other_threads:
            self._shared.add(name)


IMPORTS = _Imports()


def _is_a_helper(module: object) -> bool:
    attributes = getattr(module, "__dict__", {})  # not getattr, which would wake a lazy module
    place = attributes.get("__file__") or next(iter(attributes.get("__path__") or []), None)
    return isinstance(place, str) and Path(place).is_absolute() and not is_installed(Path(place))


def import_kernel(kernel: Kernel) -> ModuleType:
    name = f"gemmlab_kernel_{digest(kernel.path, kernel.hash)}"
    if name not in sys.modules:
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = str(kernel.path)
        try:
            exec(compile(decoded(kernel.content), kernel.path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class PrivateImports:
    """For shipped kernels inside someone's program, whose `sys.path`, modules and threads must be left alone.

    Their `import` statements are served here first, so a helper must be a single file.
    """

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def load(self, path: Path) -> ModuleType:
        if path not in self._modules:
            module = ModuleType(f"gemmlab_shipped_{path.stem}")
            own = vars(builtins) | {"__import__": self._importer(path.parent)}
            vars(module).update(__file__=str(path), __builtins__=own)
            SourceFileLoader(module.__name__, str(path)).exec_module(module)
            self._modules[path] = module
        return self._modules[path]

    def _importer(self, folder: Path) -> Callable[..., ModuleType]:
        helpers = {path.stem: path for path in folder.glob("*.py")}

        def import_(name: str, *others: Any) -> ModuleType:
            return self.load(helpers[name]) if name in helpers else builtins.__import__(name, *others)

        return import_
