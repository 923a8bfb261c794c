"""Matrix files as `bench` takes them: in pairs, and with `--read`."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

BENCH = ("bench", "cpu_numpy", "--budget", 0.01, "--save", "C.npy", "--files")


@pytest.mark.parametrize(
    ("a", "b", "advice"),
    [
        (
            "0,5;1\n2;3\n",
            "1,5\n2,5\n",
            "B.txt, line 1: '1,5' can be read two ways; set `--read decimal=\",\"`",
        ),
        ("1 2\n3 4\n", "2 1\n0.5\n1.5\n", "A.txt, line 1: the start of the file can be read two ways"),
        ("0 1\n1 0\n", "x y\n1 3\n2 4\n", "A.txt, line 1: '0 1' can be read two ways"),
        ("%%MatrixMarket matrix array real general\n1 2\n1\n2\n", "1,5\n2,5\n", "`--read decimal="),
    ],
)
def test_a_second_reading_that_the_other_file_does_not_rule_out_is_refused(gemmlab, a, b, advice):
    Path("A.txt").write_text(a)
    Path("B.txt").write_text(b)
    for _ in range(2):  # the second time, the files have been converted already
        outcome = gemmlab(*BENCH, "A.txt", "B.txt")
        assert outcome.status == 2
        assert advice in " ".join(outcome.err.split())


def test_two_plain_files_settle_each_other(gemmlab):
    Path("A.txt").write_text("1 2\n3 4\n")
    Path("B.txt").write_text("1,5\n2,5\n")
    assert gemmlab(*BENCH, "A.txt", "B.txt").status == 0
    assert np.load("C.npy").tolist() == [[5, 15], [11, 35]]


def test_a_setting_names_the_type_of_bytes(gemmlab):
    np.save("A.npy", np.array([[1, 2], [3, 4]], ml_dtypes.float8_e4m3fnuz))
    assert "stored_as=" in gemmlab(*BENCH, "A.npy", "A.npy", "--dtype", "float8_e4m3").err
    assert gemmlab(*BENCH, "A.npy", "A.npy", "--read", "stored_as=float8_e4m3fnuz").status == 0
    assert np.load("C.npy").tolist() == [[7, 10], [15, 22]]
