"""No right kernel is rejected, however it orders its sums and whatever the inputs."""

import numpy as np
import pytest

from suite.harness import DEVICES, measure
from suite.templates import COMPUTE, Variant, python_lines
from suite.variants import RIGHT

pytestmark = pytest.mark.parametrize("device", DEVICES)

# The range of the values, and k.
USERS_FILES = {
    "near 1e-10": (-1e-10, 1e-10, 300),
    "products that are subnormal": (-1e-21, 1e-21, 300),
    "near 1e15": (-1e15, 1e15, 300),
    "all zero": (0, 0, 300),
}


def assert_passed(rows):
    (row,) = rows
    assert (row.status, row.detail) == ("ok", "")
    assert len(row.samples) >= 3
    assert len(row.conformance_shapes) >= 6
    assert row.checksum
    assert row.checked_calls > len(row.samples)
    assert row.probed_shapes
    assert row.caveats == {}
    return row


def on_files(folder, host, device, low, high, k):
    rng = np.random.default_rng(0)
    files = [rng.uniform(low, high, shape) for shape in ((9, k), (k, 11))]
    return measure(folder, host, Variant({}).write(folder, device), files=files)


@pytest.mark.parametrize("name", RIGHT)
def test_variant(name, device, tmp_path, host):
    right = RIGHT[name]
    assert_passed(measure(tmp_path, host, right.write(tmp_path, device), [right.shape], dtype=right.dtype))


@pytest.mark.parametrize("name", USERS_FILES)
def test_users_files(name, device, tmp_path, host):
    assert_passed(on_files(tmp_path, host, device, *USERS_FILES[name]))


def test_no_call_sees_the_inputs_of_an_earlier_one(device, tmp_path, host):
    """So whatever a kernel keeps of one call, it has all its work to do in the next."""
    tells = python_lines(
        "if len(c) == 96:", "    print(calls, hash(a.tobytes()), hash(b.tobytes()))", COMPUTE
    )
    kernel = Variant(tells, python=True).write(tmp_path, device)
    (row,) = measure(tmp_path, host, kernel, [96], budget=0.05)
    lines = [line.split() for line in (tmp_path / "kernel.log").read_text().splitlines()]
    calls, of_a, of_b = zip(*lines[: row.checked_calls], strict=True)
    assert calls == tuple(map(str, range(1, row.checked_calls + 1)))
    assert all(count == "1" for count, _, _ in lines[row.checked_calls :][:1])  # the probes prepare anew
    assert len(set(of_a)) == len(set(of_b)) == row.checked_calls > len(row.samples)


def test_positive_files_whose_rounding_errors_add_up(device, tmp_path, host):
    row = assert_passed(on_files(tmp_path, host, device, 0, 1, 100_000))
    assert 32 < row.error < row.error_limit
