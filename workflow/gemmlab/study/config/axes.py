"""The values of `threads`, `compiler` and `flags` in a sweep."""

import shlex

from gemmlab.catalog import Kernel
from gemmlab.errors import UserError
from gemmlab.study.config.ranges import expand

_APPLIES_TO = {"threads": "on the CPU", "compiler": "in C, C++ or Fortran", "flags": "that gemmlab compiles"}


def axis_values(axis: str, values: list[int | float | str], kernels: list[Kernel]) -> list[int | float | str]:
    if not any(axis in kernel.axes or kernel.fault for kernel in kernels):
        raise UserError(f"it is for kernels {_APPLIES_TO[axis]}, and the experiment has none.")
    if axis == "threads":
        return sorted(set(map(_threads, expand(values))))
    return list(dict.fromkeys(map(_command_line, values)))


def _threads(value: int | float | str) -> int:
    if not isinstance(value, int) or value < 1:
        raise UserError(f"'{value}' is no number of threads. Give whole numbers from 1, as in 1..16*2.")
    return value


def _command_line(value: int | float | str) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise UserError(f"{value!r} is not part of a command line. Write it like clang, or -O2.")
    try:
        words = shlex.split(value)
    except ValueError as error:
        raise UserError(f"{value} cannot be read: {error}.") from None
    if words[-1] in ("-Wl", "-Wa", "-Wp"):
        raise UserError(f"'{value}' is part of a flag. In the config, put a flag that has commas in quotes.")
    return value
