"""Which kernel takes a product, and how it is called. Nothing here is kept for a shape."""

import ctypes
import os
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from gemmlab.catalog import Catalog, Kernel
from gemmlab.catalog.languages import KERNEL_SUFFIXES
from gemmlab.errors import BuildError, Skip, UserError
from gemmlab.model import Array, Precision, Shape, Transpose
from gemmlab.paths import ROOT, is_installed
from gemmlab.toolchains.builder import MISSING_FILE, Builder
from gemmlab.toolchains.cache import States, state_of
from gemmlab.toolchains.imports import IMPORTS, PrivateImports

Dtype = np.dtype[Any]

# Multiply-adds under which NumPy has finished before we would have begun. It has a BLAS only for floats.
FEWEST_FOR_FLOATS, FEWEST_FOR_INTEGERS = 2**24, 2**15
MOST_KEPT = 64  # of the kernels that were asked for, each in one precision
TRANSPOSES: dict[tuple[bool, bool], Transpose] = {
    (False, False): "none",
    (True, False): "a",
    (False, True): "b",
    (True, True): "both",
}

# Kernels keep their working memory from call to call, and each call takes all the cores anyway.
one_at_a_time = threading.Lock()
_has_run = _is_orphaned = False


class Route(NamedTuple):
    transposes: tuple[Transpose, ...]
    call: Callable[[Array, Array, Array, Transpose], None]

    def multiply(self, a: Array, b: Array, c: Array, transpose: Transpose) -> None:
        global _has_run
        if _is_orphaned:
            raise UserError(
                "OpenMP's threads do not survive a fork, so no kernel can run in this process. "
                'Use multiprocessing\'s "spawn" or "forkserver", or leave `kernel` out.'
            )
        _has_run = True
        with one_at_a_time:
            self.call(a, b, c, transpose)


def fastest(shape: Shape, a: Dtype, b: Dtype, c: Dtype) -> Route | None:
    """None if that is NumPy itself."""
    m, n, k = shape
    if _is_orphaned or m * n * k < FEWEST_FOR_INTEGERS:
        return None
    is_in_blas = a.kind == "f" and a.itemsize >= 4
    if is_in_blas and m * n * k < FEWEST_FOR_FLOATS:
        return None
    return _shipped(a, b, c)


def named(name: str, a: Dtype, b: Dtype, c: Dtype, runtime: str = "cpu") -> Route:
    """A file's kernel is made afresh once the file, or one that it was built from, has changed."""
    if not (path := Path(name)).is_file():
        if path.suffix in KERNEL_SUFFIXES:
            raise UserError(f"there is no file {name} (paths start at {Path.cwd()}).")
        return _kept(name, a, b, c, runtime).route
    kept = _kept(path.absolute(), a, b, c, runtime)
    if any(state_of(file) != state for file, state in kept.states.copy().items()):
        kept.route, kept.states = _route(path.absolute(), a, b, c, runtime)
    return kept.route


@dataclass
class _Kept:
    route: Route
    states: States


@lru_cache(MOST_KEPT)
def _kept(name: str | Path, a: Dtype, b: Dtype, c: Dtype, runtime: str) -> _Kept:
    return _Kept(*_route(name, a, b, c, runtime))


def _route(name: str | Path, a: Dtype, b: Dtype, c: Dtype, runtime: str) -> tuple[Route, States]:
    """With the states of its own files, to which its builds add."""
    states = {str(name): state_of(name)} if isinstance(name, Path) else {}
    catalog, precision = Catalog(), _precision(a, b, c)
    kernel, *others = [catalog.add(name)] if isinstance(name, Path) else catalog.match("matmul", name)
    if (
        others
        or (kernel.operation.name, kernel.runtime) != ("matmul", runtime)
        or kernel.header.scope == "host"
    ):
        where = "the CPU" if runtime == "cpu" else "CUDA's arrays"
        raise UserError(f"`kernel` must be one matmul kernel for {where}, which '{name}' is not.")
    if kernel.header.call:
        raise UserError(f"{kernel.name} has a `call`, which would be loaded afresh for every product.")
    builder = builder_of(kernel, catalog, precision)

    def note(file: str, state: str) -> None:
        if file == MISSING_FILE or (Path(file).is_absolute() and not is_installed(Path(file))):
            states.setdefault(file, state)

    def call(a: Array, b: Array, c: Array, transpose: Transpose) -> None:
        try:
            builder.prepare(a, b, c, {}, transpose)()
        except (Skip, BuildError) as reason:
            raise UserError(str(reason)) from None
        finally:
            IMPORTS.leave()  # the program goes on to import modules of its own

    builder.note = note
    return Route(kernel.header.transposes, call), states


@cache
def _shipped(a: Dtype, b: Dtype, c: Dtype) -> Route | None:
    try:
        precision = _precision(a, b, c)
        return named("cpu_numpy", a, b, c) if precision.input.is_narrow else _omp_packed(precision)
    except (UserError, Skip, BuildError):  # a type that no kernel has, or no compiler with OpenMP
        return None


def _omp_packed(precision: Precision) -> Route:
    """Straight through its entry point, as a `prepare` for each call would take longer than a small product."""
    catalog = Catalog()
    kernel = catalog.kernels["matmul"]["omp_packed"]
    builder = builder_of(kernel, catalog, precision)

    @cache
    def entry_point(transpose: Transpose) -> Any:
        macros = {f"TRANSPOSE_{x}": int(transpose in (x.lower(), "both")) for x in "AB"}
        function = builder.helper(kernel.path, kernel.header.params | macros, precision).matmul
        function.argtypes, function.restype = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 3, None
        return function

    def call(a: Array, b: Array, c: Array, transpose: Transpose) -> None:
        entry_point(transpose)(*c.shape, len(b), a.ctypes.data, b.ctypes.data, c.ctypes.data)

    entry_point("none")  # shows whether it can be built
    return Route(get_args(Transpose), call)


def _precision(a: Dtype, b: Dtype, c: Dtype) -> Precision:
    precision = Precision.parse(f"{a.name}:{c.name}")
    if (a, b, c) != (precision.input.dtype, precision.input.dtype, precision.output.dtype):
        raise UserError(f"a kernel needs A and B in one type and in native byte order, not {a} and {b}.")
    return precision


def builder_of(kernel: Kernel, catalog: Catalog, precision: Precision) -> Builder:
    # CuPy loads a build from a file, which must last.
    scratch = _own_folder().name if kernel.runtime == "cuda" else tempfile.gettempdir()
    builder = Builder(kernel, catalog.kernels["matmul"], precision, Path(scratch))
    if kernel.path.is_relative_to(ROOT / "kernels"):
        builder.private_imports = PrivateImports()
    return builder


_own_folder = cache(lambda: tempfile.TemporaryDirectory(prefix="gemmlab-"))


def _after_fork() -> None:
    global _is_orphaned
    _is_orphaned = _has_run


os.register_at_fork(after_in_child=_after_fork)
