"""The checks on a workspace, with NumPy in the kernel's place and faults put in by the test."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemmlab.measure import inputs
from gemmlab.measure.buffers import GUARD_BYTES
from gemmlab.measure.workspace import Workspace
from gemmlab.model import WIDE_FORMATS
from gemmlab.operations import tiles
from gemmlab.runtimes.cpu.device import CpuDevice
from suite import harness

DTYPES = tuple(WIDE_FORMATS)

few = settings(max_examples=40)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ELEMENTS", 24)


def solved(name, shape, dtype, padding=0):
    problem = harness.problem(name, shape, dtype)
    padded = shape[0] + padding if name == "add" else None
    workspace = Workspace(
        CpuDevice(), tuple(operand._replace(padded=padded) for operand in problem.operands())
    )
    pair = inputs.in_memory(problem, seed=0)[0]
    workspace.load(pair)
    a, b, c = workspace.arrays()
    c[...] = a + b if name == "add" else a @ b
    return workspace, pair


def problems(names=("matmul", "add", "batched"), dtypes=DTYPES):
    shapes = st.tuples(*[st.integers(1, 30)] * 3)
    return st.tuples(st.sampled_from(names), shapes, st.sampled_from(dtypes), st.integers(0, 3))


def places(matrix):
    return st.tuples(*(st.integers(0, size - 1) for size in matrix.shape))


def flip(matrix, place, bit):
    matrix.view(f"u{matrix.itemsize}")[place] ^= 1 << bit


@few
@given(problems())
def test_a_right_result_passes(problem):
    workspace, pair = solved(*problem)
    assert workspace.check(pair).fault is None


@few
@given(problems(), st.data())
def test_wrong_elements_are_counted_and_located(problem, data):
    workspace, pair = solved(*problem)
    c = workspace.output.host
    wrong = sorted(data.draw(st.sets(places(c), min_size=1, max_size=5)))
    unwritten = data.draw(st.integers(0, len(wrong)))
    for place in wrong[unwritten:]:
        c[place] = c[place] ^ 1 if c.dtype == "int32" else data.draw(st.sampled_from([np.nan, -np.inf, 99]))
    for place in wrong[:unwritten]:
        c.view(f"u{c.itemsize}")[place] = workspace.output.poison
    *batches, rows, columns = zip(*wrong, strict=True)
    batches = "".join(f"batches {min(each)}-{max(each)}, " for each in batches)
    fault = workspace.check(pair).fault
    assert fault.startswith(
        f"C is wrong: {len(wrong)} of {c.size} elements differ, in {batches}rows {min(rows)}-{max(rows)} "
        f"and columns {min(columns)}-{max(columns)}; the first, at {list(wrong[0])}, got {c[wrong[0]]!s}, expected "
    )
    count = "all" if unwritten == len(wrong) else unwritten
    assert (f"{count} of them were never written" if unwritten else "all were written") in fault


@few
@given(problems(["matmul"], DTYPES[:2]), st.sampled_from([-1.1, -0.9, 0.9, 1.1]), st.data())
def test_the_limit_holds_for_each_element(problem, share, data):
    workspace, pair = solved(*problem)
    a, b, c = workspace.arrays()
    row, column = place = data.draw(places(c))
    unit = float(np.finfo(c.dtype).eps) / 2 * (abs(a[row].astype(float)) @ abs(b[:, column].astype(float)))
    c[place] = pair.matrix("reference")[place] + share * pair.limit * unit
    error, fault, _ = workspace.check(pair)
    assert error == pytest.approx(abs(share) * pair.limit, abs=1.01)
    assert (fault is None) == (abs(share) < 1)


@few
@given(problems(["add"]) | problems(dtypes=["int32"]), st.data())
def test_an_exact_result_may_not_be_off_by_its_last_bit(problem, data):
    workspace, pair = solved(*problem)
    flip(workspace.output.host, data.draw(places(workspace.output.host)), 0)
    assert workspace.check(pair).fault.startswith("C is wrong: 1 of")


@few
@given(problems(), st.sampled_from("ab"), st.integers(0, 31), st.data())
def test_any_changed_bit_of_an_input_shows(problem, name, bit, data):
    workspace, pair = solved(*problem)
    matrix = workspace.buffers["abc".index(name)].host
    flip(matrix, data.draw(places(matrix)), bit)
    assert workspace.check(pair).fault.startswith(f"changed its input {name.upper()}: 1 of")


@few
@given(problems(["matmul"]), st.sampled_from("abc"), st.booleans(), st.data())
def test_a_write_anywhere_in_a_guard_band_shows(problem, name, before, data):
    workspace, pair = solved(*problem)
    flat = workspace.buffers["abc".index(name)].host.reshape(-1)
    width = GUARD_BYTES // flat.itemsize
    distance = data.draw(st.sampled_from([1, width]) | st.integers(1, width))
    edge, step = (flat[:1], -flat.itemsize) if before else (flat[-1:], flat.itemsize)
    np.lib.stride_tricks.as_strided(edge, (distance + 1,), (step,))[-1] = 0
    side = "before its start" if before else "past its end"
    expected = f"wrote outside {name.upper()}: 1 element {side}, the nearest {distance} away"
    assert workspace.check(pair).fault == expected


def test_a_result_that_arrives_during_the_checks_is_refused():
    workspace, pair = solved("matmul", (200, 3, 3), "float32")
    answer = workspace.output.host.copy()
    workspace.load(pair)

    def matrix(name):
        workspace.output.host[...] = answer
        return pair.matrix(name)

    assert workspace.check(replace(pair, matrix=matrix)).fault.startswith(
        "C changed after the call had returned"
    )
