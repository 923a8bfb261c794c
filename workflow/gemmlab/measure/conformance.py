"""Before a kernel is timed, it must get some small and thin, awkward shapes right."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from gemmlab.catalog import Kernel
from gemmlab.errors import Skip
from gemmlab.measure import inputs
from gemmlab.measure.pair import Pair, rescaled
from gemmlab.measure.runner import Runner, Wrong
from gemmlab.model import Params, Problem, Shape, format_shape
from gemmlab.runtimes.base import PAGE

TINY = 2.0**-33  # about 1e-10: ordinary in float32, but zero in float16 and to an absolute tolerance
# A kernel may skip ragged shapes without declaring `multiple_of`. It then gets multiples of these.
STEPS = (1, 32, 256)


def conform(runner: Runner, timed: Problem, params: Params) -> list[Shape]:
    """The shapes that it passes, leaving out those that it skips; raises Wrong at the first that it fails."""
    passed: list[Shape] = []
    for step in STEPS:
        for number, shape in enumerate(awkward_shapes(runner.kernel, params, step)):
            with suppress(Skip):
                tiny = len(passed) == 2 and timed.precision.input.is_float
                _try_shape(
                    runner,
                    replace(timed, shape=shape, values="uniform"),
                    params,
                    tiny,
                    varied=number % 2 == 1,
                )
                passed.append(shape)
        if len(passed) > 2:
            break
    return passed


def awkward_shapes(kernel: Kernel, params: Params, step: int = 1) -> list[Shape]:
    operation = kernel.operation
    shapes = [*operation.awkward_shapes, *operation.probe_shapes]
    if kernel.header.block:
        x, y = (min(size, 512) for size in kernel.sizes("tile", params))
        shapes.append((y + 1, x + 1, min(x, y) + 2) if operation.order == "C" else (x + 1, y + 1))
    steps = _steps(kernel, params, step)
    if max(steps) > 1:  # rounding up may make the small ones all square
        shapes += [tuple(map(int.__mul__, counts, steps)) for counts in ((1, 2, 3), (3, 2, 1))]
    return _rounded_up(shapes, steps)


def probe_shapes(kernel: Kernel, params: Params, passed: list[Shape]) -> list[Shape]:
    """Only shapes that it has passed, so that no ordinary fault is taken for a caveat."""
    for step in STEPS:
        shapes = _rounded_up(kernel.operation.probe_shapes, _steps(kernel, params, step))
        if shapes := [shape for shape in shapes if shape in passed]:
            break
    return shapes


def _steps(kernel: Kernel, params: Params, step: int) -> list[int]:
    return [math.lcm(step, multiple) for multiple in kernel.sizes("multiple_of", params)]


def _rounded_up(shapes: Iterable[Shape], steps: list[int]) -> list[Shape]:
    rounded = (
        tuple(size + -size % step for size, step in zip(shape, steps, strict=True)) for shape in shapes
    )
    return list(dict.fromkeys(rounded))


def _try_shape(runner: Runner, problem: Problem, params: Params, tiny: bool, varied: bool) -> None:
    where, operands = f"conformance shape {format_shape(problem.shape)}", problem.operands(params)
    if stride := operands[0].padded:
        stride += PAGE // problem.precision.input.bytes if varied else 0  # a page keeps any alignment
        operands = tuple(operand._replace(padded=stride) for operand in operands)
        where += f" with ld={stride}"
    workspace = runner.workspace(operands)
    call = runner.prepare(workspace, params, where)
    make_pairs = partial(inputs.in_memory, problem, runner.settings.seed, declared=runner.declared)
    random, exact = make_pairs()
    pairs = {where: random, f"{where}, second call, on new inputs": exact}
    if varied:
        pairs[f"{where}, with one row and one column changed"] = _slightly_changed(exact, problem)
    if not problem.precision.input.is_float:  # the timed sums may be too short to overflow
        for what, pair in inputs.further_pairs(problem, runner.settings.seed):
            pairs[f"{where}, on {what}"] = pair
    if tiny:  # last, so that no other fault is blamed on the size of the values
        pairs[f"{where}, inputs near 1e-10"] = make_pairs(TINY)[0]
    for turn, (stage, pair) in enumerate(pairs.items()):
        verdict = runner.call_on(call, workspace, pair, stage, turn)
        if verdict.fault:
            raise Wrong(verdict.fault)


def _slightly_changed(pair: Pair, problem: Problem) -> Pair:
    """It fools a kernel that knows its inputs again by a sample."""
    factors = {axis: np.ones(size, np.int8) for axis, size in problem.sizes.items()}
    for axis in problem.operation.axes[2]:
        factors[axis][len(factors[axis]) * 5 // 13] = 0
    return rescaled(pair, problem.operation, factors)
