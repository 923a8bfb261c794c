"""The median, and a confidence interval for it that assumes no distribution."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Estimate(NamedTuple):
    median: float
    low: float
    high: float


def estimate(values: Sequence[float]) -> Estimate:
    """The median between the two order statistics that enclose it with at least 95% confidence.

    Below six values no pair does; the extremes then give 1 - 2^(1-n), which is 94% for five.
    """
    ordered, count = sorted(values), len(values)
    left_out, ways, term = 0, 1 + count, count
    most = 2**count // 40  # each tail of the binomial may hold 1/40
    while ways <= most:
        left_out += 1
        term = term * (count - left_out) // (left_out + 1)  # count choose left_out + 1
        ways += term
    return Estimate(statistics.median(ordered), ordered[left_out], ordered[-1 - left_out])


def paired_ratio(above: Sequence[Sequence[float]], below: Sequence[Sequence[float]]) -> Estimate | None:
    """Of two series in each round, whose values were taken in turn. A drift cancels within each pair."""
    ratios = [
        one / other for pair in zip(above, below, strict=True) for one, other in zip(*pair, strict=False)
    ]
    return estimate(ratios) if ratios else None


def digits(value: float, count: int = 3) -> str:
    """`count` significant digits, or all those before the point."""
    text = f"{value:#.{count}g}"
    return f"{value:,.0f}" if text.endswith(".") or "e+" in text else text
