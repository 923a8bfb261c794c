"""The content of Python's own library and of the packages that every job uses, whatever their versions say."""

import functools
import importlib.util
import site
from pathlib import Path

from gemmlab.catalog import Kernel
from gemmlab.measure.notes import COVERED_PACKAGES
from gemmlab.storage import digest
from gemmlab.storage.cache import content_hash, tree_hash
from gemmlab.system.paths import STDLIB

_UNUSED = ("__pycache__", "site-packages", "dist-packages", "test", "tests", "idlelib")


def installation_hash(kernel: Kernel) -> str:
    return _hash(kernel.device, kernel.toolchain == "python")


@functools.cache
def _hash(device: str, is_python: bool) -> str:
    names = dict.fromkeys((*COVERED_PACKAGES["cpu"], *COVERED_PACKAGES[device]))
    folders = [STDLIB, *(place / name for place in _places() for name in names if (place / name).is_dir())]
    # These add to the folders in which modules are found.
    paths = [path for place in _places() for path in sorted(place.glob("*.pth")) if is_python]
    return digest([tree_hash(folder, _UNUSED) for folder in folders], list(map(content_hash, paths)))


def _places() -> list[Path]:
    numpy = importlib.util.find_spec("numpy")
    assert numpy and numpy.origin
    return list(dict.fromkeys([Path(numpy.origin).parents[1], *map(Path, site.getsitepackages())]))
