"""Tell a kernel that changed speed from a machine that did, by the rows whose kernels are the same in both runs."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gemmlab.records.format import Record

LARGEST_DRIFT = 3.0  # of a CPU between two runs. A shared one has been seen to reach 2.3
_OF_PYTHON_ALONE = ("python", "numpy", "blas")


class Timed(NamedTuple):
    kernel: str
    is_same: bool  # in all that is known to bear on its time
    ratio: float  # new time over old


def made_of(record: Record) -> object:
    """What a kernel's time is known to depend on, besides the machine, its params and its inputs."""
    in_python = next(iter(record.kernel.sources), "").endswith(".py")
    versions = {
        name: each
        for name, each in record.machine.versions.items()
        if in_python or name not in _OF_PYTHON_ALONE
    }
    return record.kernel.source_hash, record.dependencies, versions


def explained(rows: Sequence[Timed], drifts: bool) -> list[tuple[float, float]]:
    """For each row, the least and the greatest ratio that the machine could account for.

    That is as far as any other unchanged kernel has moved. On a device that `drifts`, kernels do not move alike.
    """
    ratios = defaultdict(list)
    for row in rows:
        if row.is_same:
            ratios[row.kernel].append(row.ratio)
    moved = {kernel: statistics.median(own) for kernel, own in ratios.items()}
    kernels = {row.kernel for row in rows}

    def reach(row: Timed) -> tuple[float, float]:
        others = [ratio for kernel, ratio in moved.items() if kernel != row.kernel]
        if row.is_same and not others and (drifts or len(kernels) > 1):
            return 0, float("inf")
        margin = LARGEST_DRIFT if drifts and (row.is_same or not others) else 1
        return min([1, *others]) / margin, max([1, *others]) * margin

    return list(map(reach, rows))
