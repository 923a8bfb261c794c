"""Build a kernel without running it, for what its compiler says and writes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from gemmlab.catalog import Kernel, Task
from gemmlab.errors import BuildError, Skip
from gemmlab.model import AXES, Array, Call, Operation, Params, Problem, Tensor, stored
from gemmlab.toolchains.base import Build, Compiler
from gemmlab.toolchains.builder import Builder
from gemmlab.toolchains.native import run
from gemmlab.toolchains.nvcc import find_program
from gemmlab.toolchains.unit import Unit

LISTINGS = (".s", ".ptx", ".cubin")


class Inspector(Builder):
    """A builder that loads nothing. A Python kernel's `prepare` runs against stand-ins, to show what it compiles."""

    gpu_architecture: str | None = None
    multiprocessors = 132
    listings: Path | None = None

    @cached_property
    def _builds(self) -> dict[str, tuple[Unit, Build]]:
        return {}

    def inspect(self, problem: Problem, params: Params) -> list[tuple[Unit, Build]]:
        """Each file that the kernel has compiled. Raises BuildError, or Skip if it is not for this problem or GPU."""
        self._problem, params = problem, {key: params[key] for key in params if key not in AXES}
        arguments = problem.for_prepare(list(map(_stand_in, problem.operands())))
        with _stand_in_for_cupy(self.multiprocessors):
            self.prepare([*arguments.values()], params | problem.operation.named_options, problem.transpose)
        return list(self._builds.values())

    def _problem_of(self, kernel: Kernel, operation: Operation, arrays: Sequence[Array]) -> Problem:
        problem = replace(self._problem, operation=operation)
        if kernel is self.kernel:
            return problem
        return replace(problem, transpose=self._layout(kernel, arrays))  # it may have turned them over

    def _compiled(self, compiler: Compiler, task: Task) -> Call:
        self.load(compiler, unit := self.unit_of(task))
        build = self._builds[repr(unit)][1]
        build.resources = compiler.resources(build, task, unit)
        return lambda: None

    def architecture(self, runtime: str) -> str | None:
        return None if runtime == "cpu" else self.gpu_architecture

    def load(self, compiler: Compiler, unit: Unit, afresh: bool = False) -> Any:
        self._note_toolchain(compiler.name)  # which raises Skip if it is missing
        if repr(unit) not in self._builds:
            build = self._with_listings(compiler, unit) if self.listings else self.build(compiler, unit)[1]
            self._builds[repr(unit)] = unit, build
        return mock.MagicMock()

    def _with_listings(self, compiler: Compiler, unit: Unit) -> Build:
        assert self.listings
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            build = compiler.build(unit, Path(folder), listings=True)
            print(build.log, end="", file=sys.stderr)
            if build.fault:
                raise Skip(build.fault) if build.is_past_a_limit else BuildError(build.fault)
            # A helper may be built several times, with other macros.
            again = sum(known.path.stem == unit.path.stem for known, _ in self._builds.values())
            for path in sorted(path for path in Path(folder).iterdir() if path.suffix in LISTINGS):
                target = self.listings / (f"{path.stem}-{again + 1}{path.suffix}" if again else path.name)
                shutil.copyfile(path, target)
                if path.suffix == ".cubin" and (nvdisasm := find_program("nvdisasm")):
                    target.with_suffix(".sass").write_text(run([nvdisasm, "--print-line-info", path]).stdout)
        return build


@contextmanager
def _stand_in_for_cupy(multiprocessors: int) -> Iterator[None]:
    cupy = mock.MagicMock()
    cupy.cuda.Device().attributes = {"MultiProcessorCount": multiprocessors}
    cupy.empty.side_effect = _empty
    names = ("cupy", "cupyx", "cupy_backends", "cupy_backends.cuda", "cupy_backends.cuda.libs")
    real = {name: sys.modules[name] for name in names if name in sys.modules}
    sys.modules.update(dict.fromkeys(names, cupy))
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]
        sys.modules.update(real)


def _empty(shape: Any, dtype: Any = None, *others: Any, **named: Any) -> Any:
    """A matrix that a kernel makes like one of its own can be passed on to another kernel."""
    return np.zeros(shape, dtype).view(_StandIn) if isinstance(dtype, np.dtype) else mock.DEFAULT


def _stand_in(operand: Tensor) -> Array:
    """Zeros take no memory until they are written."""
    return operand.turned(np.zeros(stored(operand.shape, operand.order), operand.format.dtype).view(_StandIn))


class _StandIn(np.ndarray[Any, Any]):
    """It has a shape, a dtype and an address, as a CuPy array has."""

    data = SimpleNamespace(ptr=0)  # type: ignore[assignment]
