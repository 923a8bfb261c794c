"""Shorten the start of a process that is ours alone. Most of a small run is spent in imports."""

import atexit
import gc
import sys


def collect_garbage_rarely() -> None:
    """Imports make a million objects that stay, and the collector would go through them again and again."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def import_seaborn_without_scipy() -> None:
    """SciPy takes half of its import, and serves only its densities and dendrograms, which we do not draw."""
    hidden = [name for name in ("scipy.stats", "scipy.cluster") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import seaborn  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
