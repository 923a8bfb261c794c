"""What a kernel is asked to compute."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gemmlab.model.operation import Operation, Shape, Transpose, format_shape
from gemmlab.model.precision import Format, Precision
from gemmlab.model.variant import Params

Values = Literal[
    "uniform", "normal", "positive", "wide", "softmax", "markov", "decaying", "graded", "sparse", "triangular"
]
NOISE: tuple[Values, ...] = ("uniform", "normal", "positive")  # the others are like what programs multiply


class Operand(NamedTuple):
    """One matrix as it lies in memory. A *line* is a contiguous run of elements: a row, or a column."""

    name: str
    axes: str  # the dimensions of its rows and its columns
    shape: Shape
    format: Format
    order: str  # "C" or "F"
    padded: int | None = None  # elements from one line's start to the next's, if there may be a gap

    @property
    def lines(self) -> int:
        return self.shape[0 if self.order == "C" else 1]

    @property
    def length(self) -> int:
        return self.shape[1 if self.order == "C" else 0]

    @property
    def stride(self) -> int:
        return self.padded or self.length

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.lines * self.stride * self.format.bytes


@dataclass(frozen=True)
class Problem:
    operation: Operation
    precision: Precision
    shape: Shape
    transpose: Transpose = "none"
    values: Values = "uniform"

    def key(self) -> str:
        """The name under which its matrix files are stored, and its rows are merged and compared."""
        words = [self.operation.name, str(self.precision).replace(":", "-"), format_shape(self.shape)]
        words += [f"transpose-{self.transpose}"] * (self.transpose != "none")
        return "-".join(words + [self.values] * (self.values != "uniform"))

    def operands(self, params: Params | None = None) -> tuple[Operand, ...]:
        """A, B and C, padded as the operation's params ask, or else without gaps."""
        padded = self.operation.stride(self, params) if params else None
        formats = (self.precision.input, self.precision.input, self.precision.output)
        order, sizes = self.operation.order, self.sizes
        orders = ["F" if self.transpose in (name, "both") else order for name in "ab"] + [order]
        return tuple(
            Operand(name, axes, (sizes[axes[0]], sizes[axes[1]]), each, stored, padded)
            for name, axes, each, stored in zip("ABC", self.operation.axes, formats, orders, strict=True)
        )

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.operation.dimensions, self.shape, strict=True))

    @property
    def flops(self) -> int:
        return self.operation.flops(self.shape)

    @property
    def bytes(self) -> int:
        """The size of the three matrices, which is also the least that a kernel must move."""
        return sum(operand.bytes for operand in self.operands())

    @property
    def unit(self) -> str:
        return self.operation.unit(self.precision)
