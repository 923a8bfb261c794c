"""The activations in float64, and how far a right kernel's may be from them. docs/verification.md has the reasons."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gemmlab.model import Array, Expected, Precision

FAST_TANH = 2.0**-16  # of a sum, in a 16-bit C: room for the approximate tanh and exp of a GPU
_NODES_PER_UNIT, _LAST_NODE = 4096, 9  # past it, the normal distribution has less than 2^-62 left


def gelu(z: Array) -> Array:
    """By Taylor's series from a table. SciPy's erf would load a second BLAS into the process that times."""
    within = np.fmin(np.fmax(z, -_LAST_NODE), _LAST_NODE)
    place = np.rint(within * _NODES_PER_UNIT)
    node = place / _NODES_PER_UNIT
    below, density = (each[place.astype(np.intp) + _LAST_NODE * _NODES_PER_UNIT] for each in _normal_table())
    step = within - node
    return z * (below + density * step * (1 - step * (node / 2 - step * (node * node - 1) / 6)))


@functools.cache
def _normal_table() -> tuple[Array, Array]:
    nodes = np.linspace(-_LAST_NODE, _LAST_NODE, 2 * _LAST_NODE * _NODES_PER_UNIT + 1)
    below = np.array([math.erfc(each) / 2 for each in (-nodes / math.sqrt(2)).tolist()])
    return below, np.exp(-nodes * nodes / 2) / math.sqrt(2 * math.pi)


def gelu_tanh(z: Array) -> Array:
    return z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * z * (1 + 0.044715 * z * z)))


def silu(z: Array) -> Array:
    return z / (1 + np.exp(-z))


class Relu:
    """It rounds nothing, and its slope is at most 1."""

    parts, limit = 1, None

    def __call__(self, parts: Sequence[Expected], reach: float) -> Expected:
        return parts[0]._replace(values=np.maximum(parts[0].values, 0))


@dataclass(frozen=True)
class Smooth:
    """A curve of the first part, times the second if there is one.

    A kernel may store each of these steps in C's type, as a framework does that runs them one by one.
    """

    curve: Callable[[Array], Array]
    slope: float  # its steepest
    precision: Precision
    parts: int = 1
    limit: float = 32

    def __call__(self, parts: Sequence[Expected], reach: float) -> Expected:
        number = self.precision.output
        sums, *gated = (each._replace(values=each.values.astype(np.float64)) for each in parts)
        values, scale, slack = self.curve(sums.values), self.slope * sums.scale, self.slope * sums.slack
        if number.is_narrow:  # by the slope right there, which keeps the two GELUs apart
            moved = (self.curve(sums.values + side * self._rounding(sums, reach)) for side in (-1, 1))
            slack = slack + np.maximum(*(np.abs(each - values) for each in moved))
            slack += FAST_TANH * np.abs(sums.values)
        for other in gated:
            slack = slack + self._rounding(Expected(values, scale, slack), reach)
            others_slack = other.slack + self._rounding(other, reach)
            most = np.abs(other.values) + reach * other.scale + others_slack
            scale = scale * most + np.abs(values) * other.scale
            slack = slack * most + np.abs(values) * others_slack
            values = values * other.values
        # Libraries differ on an infinite sum, and only a probe's result can overflow.
        is_open = np.abs(values) + reach * scale + slack > float(number.limits.max)
        for each in parts:
            is_open |= np.isinf(each.values)
        return Expected(
            values, scale, np.where(is_open, np.inf, slack + float(self.precision.sums.limits.tiny))
        )

    def _rounding(self, step: Expected, reach: float) -> Array:
        number = self.precision.output
        return (
            number.half_ulp(np.abs(step.values) + reach * step.scale + step.slack) if number.is_narrow else 0
        )
