"""The launches of an entry point, with NumPy in the kernel's place."""

import numpy as np
import pytest

from gemmlab.errors import Skip
from gemmlab.measure import inputs
from gemmlab.measure.workspace import Workspace
from gemmlab.runtimes.cpu.device import CpuDevice
from gemmlab.runtimes.grid import launches
from suite.harness import problem

TILE, MOST = (8, 4), (1000, 3, 2)


def planned(posed):
    workspace = Workspace(CpuDevice(), posed.operands({"align": 64}))
    return workspace, list(launches(posed, workspace.arrays(), TILE, MOST))


@pytest.mark.parametrize(
    ("posed", "grids", "numbers"),
    [
        (problem("matmul", (12, 17, 5), "int32", "both"), [(3, 3)], [(12, 17, 5)]),
        (
            problem("matmul", (25, 17, 5), "int32", "b"),
            [(3, 3), (3, 3), (3, 1)],
            [(12, 17, 5)] * 2 + [(1, 17, 5)],
        ),
        (
            problem("batched", (3, 9, 17, 5), "int32", "a"),
            [(3, 3, 2), (3, 3, 1)],
            [(2, 9, 17, 5), (1, 9, 17, 5)],
        ),
        (problem("add", (17, 14), "int32"), [(3, 3), (3, 1)], [(17, 12, 32), (17, 2, 32)]),
    ],
)
def test_the_pieces_make_up_the_result(posed, grids, numbers):
    (workspace, pieces), pair = planned(posed), inputs.in_memory(posed, seed=0)[0]
    workspace.load(pair)
    assert [grid for grid, _ in pieces] == grids
    assert [tuple(x for x in arguments if isinstance(x, np.int32)) for _, arguments in pieces] == numbers
    for _, arguments in pieces:
        a, b, c = (x for x in arguments if isinstance(x, np.ndarray))
        c[...] = a + b if posed.operation.name == "add" else a @ b
    assert workspace.check(pair).fault is None


def test_a_transposed_a_is_not_cut_into_rows():
    with pytest.raises(Skip, match="more blocks than a grid has"):
        planned(problem("matmul", (13, 17, 5), "int32", "a"))
