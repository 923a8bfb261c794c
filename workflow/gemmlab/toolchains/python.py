"""Python kernels: import the file, and have its `prepare` return the call."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING

from gemmlab.catalog import Kernel
from gemmlab.errors import BuildError
from gemmlab.model import Array, Call, Params, Problem
from gemmlab.toolchains.base import Toolchain
from gemmlab.toolchains.imports import IMPORTS, import_kernel

if TYPE_CHECKING:
    from gemmlab.toolchains.builder import Builder

_preparing: ContextVar[tuple["Builder", Kernel]] = ContextVar("preparing")
_RETURN = "such as `lambda: np.matmul(a, b, out=c)`"


def preparing() -> tuple["Builder", Kernel]:
    """The Python kernel that is being imported or prepared, and its builder."""
    if (current := _preparing.get(None)) is None:
        raise BuildError(
            "gemmlab.kernel can only be used while gemmlab imports a kernel or calls its `prepare`"
        )
    return current


class Python(Toolchain):
    name = "python"
    variables = ("PYTHONPATH", "PYTHONOPTIMIZE", "PYTHONHASHSEED")

    def versions(self) -> dict[str, str]:
        return {}

    def prepare(
        self, builder: "Builder", kernel: Kernel, problem: Problem, arrays: tuple[Array, ...], params: Params
    ) -> Call:
        outer = _preparing.get(None)
        token = _preparing.set((builder, kernel))
        try:
            if builder.private_imports:
                return _call_prepare(builder.private_imports.load(kernel.path), arrays, params)
            IMPORTS.switch_to(builder, kernel.path.parent)
            return _call_prepare(import_kernel(kernel), arrays, params)
        finally:
            _preparing.reset(token)
            if outer and not builder.private_imports:
                IMPORTS.switch_to(builder, outer[1].path.parent)


def _call_prepare(module: ModuleType, arrays: tuple[Array, ...], params: Params) -> Call:
    declaration = f"def prepare({', '.join(['a', 'b', 'c', *params])})"
    with _refusing(
        f"{module.__file__}: the entry point is missing or has other arguments. Define `{declaration}`"
    ):
        inspect.signature(module.prepare).bind(*arrays, **params)
    call: Call = module.prepare(*arrays, **params)
    returned = f"{module.__file__}: `prepare` returned"
    if not callable(call):
        raise BuildError(f"{returned} {type(call).__name__}. Return the function to time, {_RETURN}")
    if inspect.isfunction(call):
        with _refusing(f"{returned} a function with arguments. Return one without, {_RETURN}"):
            inspect.signature(call, follow_wrapped=False).bind()
    return call


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError):
        raise BuildError(message) from None
