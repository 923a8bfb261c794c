"""The families of values are what the docs say, never change, and leave the checks as sharp as noise does."""

from typing import get_args

import numpy as np
import pytest

import gemmlab
from gemmlab.measure import inputs
from gemmlab.measure.renewal import Renewal
from gemmlab.measure.verify import verify
from gemmlab.measure.workspace import Workspace
from gemmlab.model import FORMATS, NOISE, Values
from gemmlab.operations import families, tiles, values
from gemmlab.runtimes.cpu.device import CpuDevice
from suite import harness

FAMILIES = [name for name in get_args(Values) if name not in NOISE]
KINDS = [
    (family, dtype)
    for family in FAMILIES
    for dtype, number in FORMATS.items()
    if number.is_float or family in families.FOR_INTEGERS
]


def drawn(family, shape=(512, 512, 512), dtype="float32", transpose="none", operation="matmul"):
    problem = harness.problem(operation, shape, dtype, transpose, family)
    return [families.draw(problem, each, [0, stream]) for stream, each in enumerate(problem.operands()[:2])]


def decades(matrix, axis):
    return np.log10(abs(matrix).max(axis) / abs(matrix).min(axis))


def test_wide():
    for matrix in drawn("wide"):
        assert abs(np.sign(matrix).mean()) < 0.01
        for axis in (0, 1):
            assert 7 < decades(matrix, axis).min() < decades(matrix, axis).max() < 13.3


def test_probabilities():
    (attention, normal), chain = drawn("softmax"), drawn("markov")
    assert (round(normal.mean(), 2), round(normal.std(), 2)) == (0, 1)
    for matrix in (attention, *chain):
        assert matrix.min() > 0
        assert np.allclose(matrix.sum(axis=1), 1)
        assert np.median(np.sort(matrix)[:, -3:].sum(axis=1)) > 0.8


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_decaying_goes_through_the_subnormals_to_zero(dtype):
    for matrix in drawn("decaying", dtype=dtype):
        assert matrix.min() == matrix[0, -1] == matrix[-1, 0] == 0
        assert 0.5 <= matrix.diagonal().min() < matrix.max() <= 1
        assert (np.diff(matrix[0, ::32]) <= 0).all()
        assert 0 < matrix[matrix > 0].min() < np.finfo(dtype).smallest_normal


def test_graded():
    a, b = drawn("graded")
    assert 11.5 < np.log10(a[:, -1].std() / a[:, 0].std()) < 12.5
    assert np.allclose(a.std(axis=0) * b.std(axis=1), 1, atol=0.25)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_sparse_and_triangular(dtype):
    for matrix in drawn("sparse", dtype=dtype):
        assert 0.009 < np.mean(matrix != 0) < 0.011
    for matrix in drawn("triangular", (60, 90, 70), dtype):
        assert not np.triu(matrix, 1).any()
        assert np.mean(matrix[np.tril_indices_from(matrix)] != 0) > 0.98


PINNED = {
    "wide": ("0xf207c954", "0x10b97110"),
    "softmax": ("0x01e3ad22", "0x7afe1c02"),
    "markov": ("0xca4d1b39", "0x122ee826"),
    "decaying": ("0xa515b7c7", "0x6588b300"),
    "graded": ("0x2e3c0eb8", "0x35185146"),
    "sparse": ("0x492a58e2", "0xfd396575"),
    "triangular": ("0x94340f72", "0x0839ed31"),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_bits_are_pinned_whatever_the_tiles_and_the_layout(family, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ELEMENTS", 150)
    found = tuple(
        values.checksum(*drawn(family, (37, 53, 70), dtype, "both"), dtype=dtype)
        for dtype in ("float64", "float16")
    )
    assert found == PINNED[family]


def test_rows_that_are_longer_than_a_tile_still_sum_to_one(monkeypatch):
    whole = drawn("markov", (3, 50, 70))
    monkeypatch.setattr(tiles, "TILE_ELEMENTS", 16)
    assert all(map(np.allclose, whole, drawn("markov", (3, 50, 70))))


@pytest.mark.parametrize("operation", ["matmul", "add"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_plain_sum_passes_whether_or_not_it_flushes_subnormals(family, dtype, operation):
    problem = harness.problem(operation, (40, 48, 200), dtype, "none", family)
    pair, sums = inputs.in_memory(problem, seed=0)[0], problem.precision.sums.dtype
    for least in (0, 1):

        def flushed(matrix, number=problem.precision.sums, least=least):
            return np.where(abs(matrix) < least * number.limits.smallest_normal, 0, matrix).astype(sums)

        a, b = (flushed(pair.matrix(name).astype(sums), problem.precision.input) for name in "ab")
        c = a + b if operation == "add" else 0
        for step in range(len(b) if operation == "matmul" else 0):
            c = flushed(c + flushed(np.outer(a[:, step], b[step])))
        assert verify(c.astype(problem.precision.output.dtype), pair, "C").fault is None


@pytest.mark.parametrize("shape", [(8, 8, 8), (64, 64, 1024)])
@pytest.mark.parametrize(("family", "dtype"), KINDS)
def test_a_kept_answer_or_a_kept_b_is_caught_between_timed_calls(family, dtype, shape):
    problem = harness.problem("matmul", shape, dtype, "none", family)
    pair, workspace = inputs.in_memory(problem, seed=0)[0], Workspace(CpuDevice(), problem.operands())
    workspace.load(pair)
    renewal, (a, b, _) = Renewal(workspace, problem, pair, seed=0), workspace.arrays()
    old_a, old_b, caught = a.copy(), b.copy(), set()
    for _ in range(6):
        renewal.renew()
        for name, factors in {"right": (a, b), "answer": (old_a, old_b), "B": (a, old_b)}.items():
            workspace.output.host[...] = problem.operation.reference(*factors)
            if renewal.fault():
                caught.add(name)
    assert caught == {"answer", "B"}


@pytest.mark.parametrize("device", harness.DEVICES)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.thorough)])
def test_the_library_passes_on_every_family(device, dtype):
    kernel = {"cpu": "cpu_numpy", "gpu": "gpu_cublas"}[device]
    rows = gemmlab.bench(kernel, [(150, 130, 700)], dtype=dtype, values=FAMILIES, budget=0.01)
    assert list(rows["values"][rows.status == "ok"]) == FAMILIES
    assert (rows.checksum.nunique(), rows.input_checksum.nunique()) == (1, len(FAMILIES))


@pytest.mark.parametrize(("of_a", "of_b"), [(0, 0), (-1060, 1000), (-530, -530), (490, 490), (-600, 0)])
def test_a_reference_keeps_every_bit_at_any_size_of_values(of_a, of_b):
    a, b = (values.small_integers((9, 9), 5, "C", [stream]).astype(float) for stream in (0, 1))
    found = harness.OPERATIONS["matmul"].reference(np.ldexp(a, of_a), np.ldexp(b, of_b))
    assert (found == np.ldexp(a @ b, of_a + of_b)).all()
