"""C = A + B, all m × n and column-major, with columns `ld` elements apart."""

import math
from typing import ClassVar

import numpy as np

from gemmlab.errors import UserError
from gemmlab.model import Array, Operation, Params, Precision, Problem, Shape, Transpose, format_shape

LARGEST_ALIGN = 4096  # what the buffers themselves are aligned to


class Add(Operation):
    name = "add"
    dimensions = "mn"
    axes = ("mn", "mn", "mn")
    order = "F"
    signature = "{size} m, {size} n, const T* a, const T* b, {output}* c, {size} ld"
    largest = (2**31 - LARGEST_ALIGN, 2**31 - 1)
    awkward_shapes = (
        *((1, 1), (37, 53), (129, 17), (3, 257), (1031, 5), (132, 9), (3, 4139), (4133, 3)),
        *((1, 131), (131, 1), (45, 45)),
    )
    probe_shapes = ((37, 53), (136, 40), (256, 64))
    rated_by = "bytes"
    exact_results = "sums"
    param_units: ClassVar = {"align": "bytes"}

    def shape_of(self, a: Shape, b: Shape) -> Shape:
        if a != b:
            raise UserError(f"the shapes differ: A is {format_shape(a)} and B is {format_shape(b)}.")
        return a

    def flops(self, shape: Shape) -> int:
        return math.prod(shape)

    def check(self, precision: Precision, transpose: Transpose) -> None:
        if precision.input != precision.output:
            raise UserError(f"add needs one type for A, B and C, and {precision} has two.", ("dtype",))
        if transpose != "none":
            raise UserError("add has no transposed operands.", ("transpose",))

    def default_params(self, precision: Precision) -> dict[str, int]:
        return {"align": precision.input.bytes}

    def param_value(self, name: str, given: object, precision: Precision) -> int:
        if not isinstance(given, int) or not 1 <= given <= LARGEST_ALIGN or given.bit_count() != 1:
            raise UserError(
                f"{name} is {given}, but must be a power of two from 1 to {LARGEST_ALIGN} (bytes)."
            )
        return max(given, precision.input.bytes)

    def stride(self, problem: Problem, params: Params) -> int | None:
        step = max(1, int(params["align"]) // problem.precision.input.bytes)
        return -(-problem.shape[0] // step) * step

    def arguments(
        self, a: Array, b: Array, c: Array, transpose: Transpose = "none"
    ) -> tuple[int | Array, ...]:
        m, n = c.shape
        alike = all((x.shape, x.strides) == (c.shape, c.strides) for x in (a, b))
        if not alike or (m > 1 and c.strides[0] != c.dtype.itemsize):
            raise ValueError("add needs three column-major arrays of one shape and leading dimension")
        return m, n, a, b, c, max(m, c.strides[1] // c.dtype.itemsize)

    def part(self, a: Array, b: Array, c: Array, lines: slice) -> tuple[Array, Array, Array]:
        return a[:, lines], b[:, lines], c[:, lines]

    def reference(self, a: Array, b: Array) -> Array:
        return np.add(a, b, order="F")

    def exact_bound(self, shape: Shape) -> int:
        return 63  # so that the sums fit in a byte too

    def exact_reference(self, a: Array, b: Array) -> Array:
        return self.reference(a, b)
