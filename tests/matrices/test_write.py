import itertools

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gemmlab.errors import UserError
from gemmlab.matrices import read_matrix, write_matrix

NAMES = ["C.npy", "C.NPY", "C.mtx", "C.mtx.gz", "C.mat", "C.csv", "C.tsv", "C.txt", "C"]


def assert_round_trip(path, values):
    write_matrix(path, values)
    matrix = read_matrix(path, values.dtype.name)
    again = matrix.values
    assert not matrix.style.doubts
    assert (again.shape, again.tobytes()) == (values.shape, values.tobytes())


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    arrays(
        st.sampled_from(["int32", "float32", "float64"]),
        array_shapes(min_dims=2, max_dims=2, max_side=4),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_any_matrix_comes_back_bit_for_bit(tmp_path, values):
    for name in NAMES:
        assert_round_trip(tmp_path / name, values)


@pytest.mark.parametrize("name", ["C.csv", "C.txt"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_values_that_look_like_a_header_an_index_or_a_size(tmp_path, name, dtype):
    shapes = [(1, 2), (2, 1), (3, 1), (4, 1), (6, 1), (2, 2), (3, 2), (2, 3), (3, 3)]
    for shape, start in itertools.product(shapes, itertools.product(range(3), repeat=3)):
        assert_round_trip(tmp_path / name, np.resize(np.array(start, dtype), shape))


@pytest.mark.parametrize("values", [[[2020, 2021], [5, 6]], [[3, 3, 2], [1, 2, 5], [2, 1, 7]]])
def test_integers_that_look_like_years_or_triplets(tmp_path, values):
    assert_round_trip(tmp_path / "C.txt", np.array(values, "int32"))


def test_other_programs_read_what_is_written(tmp_path):
    values = np.arange(6, dtype="int32").reshape(2, 3)
    for name in ["C.csv", "C.txt", "C.mtx", "C.mat"]:
        write_matrix(tmp_path / name, values)
    assert np.array_equal(np.loadtxt(tmp_path / "C.csv", int, delimiter=","), values)
    assert np.array_equal(np.loadtxt(tmp_path / "C.txt", int), values)
    assert np.array_equal(scipy.io.mmread(tmp_path / "C.mtx"), values)
    assert np.array_equal(scipy.io.loadmat(tmp_path / "C.mat")["C"], values)


def test_a_place_that_cannot_be_written_gets_a_message(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot write"):
        write_matrix(tmp_path / "file/C.npy", np.ones((1, 1)))
