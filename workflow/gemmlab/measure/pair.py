"""A and B with their reference and its tolerance, and the pairs that follow from one without a new product."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from gemmlab.model import Array, Operation, Shape
from gemmlab.operations.tiles import Lazy


@dataclass(frozen=True)
class Pair:
    matrix: Callable[[str], Array]  # "a", "b", "reference", and with a limit "scale"; each gives tiles
    limit: float | None  # None: the result must be exact
    underflow: float = 0.0


def rescaled(pair: Pair, operation: Operation, factors: Mapping[str, Array]) -> Pair:
    """Multiply each dimension's rows or columns by its factors, which are signs or powers of two.

    B is divided where a dimension is summed over. No product or sum then rounds in another way.
    """
    of_a, of_b, of_c = operation.axes

    def along(axis: str, name: str, part: slice) -> Array:
        values = factors[axis][part]
        if name == "b" and axis not in of_c:
            return np.reciprocal(values)
        return np.abs(values) if name == "scale" else values

    def matrix(name: str) -> Array:
        original, axes = pair.matrix(name), {"a": of_a, "b": of_b}.get(name, of_c)

        def tile(rows: slice, columns: slice) -> Array:
            # The factors first, as one alone might take a value out of range.
            return original[rows, columns] * np.outer(
                along(axes[0], name, rows), along(axes[1], name, columns)
            )

        return Lazy(tile)

    return replace(pair, matrix=matrix)


def repeated(block: Array, shape: Shape) -> Lazy:
    """A matrix that has this block over and over."""

    def tile(*parts: slice) -> Array:
        rows, columns = (
            np.arange(*part.indices(size)) % period
            for part, size, period in zip(parts, shape, block.shape, strict=True)
        )
        if len(rows) < len(block):
            return block.take(rows, axis=0).take(columns, axis=1)
        return block.take(columns, axis=1).take(rows, axis=0)

    return Lazy(tile)
