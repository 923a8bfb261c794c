import io

import ml_dtypes
import numpy as np
import pytest

from gemmlab.matrices import read_matrix, write_matrix
from gemmlab.model import FORMATS

FLOATS = ["float16", "bfloat16", "float8_e4m3"]


def npy(values):
    np.save(content := io.BytesIO(), values)
    return content.getvalue()


def every_value(dtype):
    """The finite ones that are not negative, in order."""
    number = FORMATS[dtype]
    values = np.arange(2 ** (8 * number.bytes - 1), dtype=f"u{number.bytes}").view(number.dtype)
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(values)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_are_rounded_once_to_the_nearest_and_ties_to_even(read, dtype):
    values = every_value(dtype).astype(float)
    below, above = values[:-1], values[1:]
    middle, even = (below + above) / 2, np.where(np.arange(len(below)) % 2, above, below)
    matrix = read(npy([np.nextafter(middle, 0), middle, -np.nextafter(middle, np.inf), above]), dtype)
    assert matrix.values.dtype == FORMATS[dtype].dtype
    assert np.array_equal(matrix.values.astype(float), [below, even, -above, above])
    assert (
        f"{3 * len(middle)} of {4 * len(middle)} values rounded to {dtype}; 2 of them to zero" in matrix.how
    )


@pytest.mark.parametrize(
    ("dtype", "held", "refused", "cause"),
    [
        ("float16", 65519, 65520, "65520.0 overflows float16, whose largest value is 65504"),
        ("bfloat16", 3.39e38, 3.4e38, "3.4e+38 overflows bfloat16, whose largest value is 3.3895314e+38"),
        ("float8_e4m3", -464, -465, "-465.0 overflows float8_e4m3, whose largest value is 448"),
        ("float8_e4m3", 448, 1e300, "1e+300 overflows float8_e4m3, whose largest value is 448"),
        ("int8", -128, 128, "128 is out of range for int8 (-128 to 127)"),
        ("int8", 127, 0.5, "0.5 is a fraction, which int8 cannot hold; use a floating-point dtype"),
    ],
)
def test_what_the_type_cannot_hold_is_refused(refusal, dtype, held, refused, cause):
    assert refusal(f"{held} {refused} 1\n", dtype).endswith(f"line 1, column 2: {cause}")


@pytest.mark.parametrize(
    ("saved", "asked"),
    [("bfloat16", each) for each in ("bfloat16", "float16", "int8")],
)
def test_an_array_of_ml_dtypes_keeps_its_values(read, saved, asked):
    values = np.array([[1, -2, 3], [4, 5, 96]])
    matrix = read(npy(np.asfortranarray(values.astype(FORMATS[saved].dtype))), asked)
    assert np.array_equal(matrix.values.astype(float), values) and f"taken as {saved}" in matrix.how


@pytest.mark.parametrize("saved", ["float8_e4m3fn", "float8_e4m3fnuz", "int4", "float4_e2m1fn"])
@pytest.mark.parametrize("asked", ["float8_e4m3", "int8"])
def test_bytes_of_no_stated_type_need_a_setting(read, refusal, saved, asked):
    values = [[1, -2], [3, 6]]
    content = npy(np.array(values, float).astype(getattr(ml_dtypes, saved)))
    assert "`stored_as: " in refusal(content, asked)
    assert saved in refusal(content, asked, stored_as="bfloat16")
    assert read(content, asked, stored_as=saved).values.astype(float).tolist() == values


@pytest.mark.parametrize("name", ["C.npy", "C.mtx", "C.mat", "C.csv"])
@pytest.mark.parametrize("dtype", [*FLOATS, "int8"])
def test_every_value_comes_back_bit_for_bit(tmp_path, name, dtype):
    values = np.stack([every_value(dtype), -every_value(dtype)])
    write_matrix(tmp_path / name, values)
    matrix = read_matrix(tmp_path / name, dtype)
    assert matrix.values.tobytes() == values.tobytes() and "rounded" not in matrix.how
