"""A step after the sums that is not linear, such as an activation."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gemmlab.model.tensor import Array


class Expected(NamedTuple):
    """What a tile must hold: it may be off by the slack, plus the limit times u times the scale."""

    values: Array
    scale: Array
    slack: Array  # where it is infinite, any value will do


class Epilogue(Protocol):
    """References and scales are those of the sums before it, so that signs and powers of two still carry over."""

    @property
    def parts(self) -> int:
        """The sums' columns are cut into so many parts, and an element of C is a product of one from each."""

    @property
    def limit(self) -> float | None:
        """The error limit on sums that are exact; None if C is then exact too."""

    def __call__(self, parts: Sequence[Expected], reach: float) -> Expected:
        """`reach` is the limit times u."""
