"""`gemmlab bench`: its options, the checksums, and what kernels may rely on."""

import itertools
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

QUICK = "--budget 0.001 --threads 1"


def test_kernels_keep_their_verdicts(gemmlab, results):
    """Those that are ok check their macros and gemmlab.kernel themselves: see project/mine."""
    verdicts = {
        "macros": "ok",
        "composed": "ok",
        "declines": "skipped",
        "eights": "skipped",
        "idle": "wrong",
        "broken": "error",
    }
    done = gemmlab(f"bench {' '.join(verdicts)} --shape 24x40x17 {QUICK} --csv rows.csv", status=1)
    rows = {row["kernel"]: row for row in results("rows.csv")}
    assert {name: row["status"] for name, row in rows.items()} == verdicts, done.stdout
    assert "not on this machine" in rows["declines"]["detail"]
    assert (rows["macros"]["threads"], rows["macros"]["speedup"]) == ("1", "1")
    for name, row in rows.items():
        assert name in done.stdout
        if row["status"] == "ok":
            assert (row["dtype"], row["checksum"], row["input_checksum"]) == (
                "float32",
                "0x26fb17c8",
                "0x3ccaf7cc",
            )
        else:
            assert not row["seconds"]


def test_checksums(gemmlab, results):
    """Of C and of the inputs. Those of float32 matmul are in the test above."""
    expected = {
        "macros --dtype float64 --shape 24x40x17": ("0x1f08170d", "0x54bcdce7"),
        "macros --dtype int32 --shape 24x40x17": ("0xde1dcaf1", "0xb79a0b65"),
        "mine/columns.c --shape 33x20": ("0x6951f538", "0xd907c51b"),
        "col* --operation add --dtype float64 --shape 33x20": ("0xc7d2d4c6", "0x909f5dfb"),
        "columns --operation add --dtype int32 --shape 33x20 -p align=64": ("0xb2961165", "0x91ad6be2"),
    }

    def checksums(number, words):
        gemmlab(f"bench {words} {QUICK} --csv {number}.csv")
        (row,) = results(f"{number}.csv")
        return words, (row["checksum"], row["input_checksum"])

    with ThreadPoolExecutor() as pool:  # the times do not matter
        assert dict(pool.map(checksums, itertools.count(), expected)) == expected


def test_own_matrices_with_a_sweep_and_rounds(gemmlab, project, results):
    (project / "config/config.yaml").rename(project / "other.yaml")
    gemmlab(
        "bench macros --configfile other.yaml --dtype int32 --files A.csv B.txt --read a.header=true "
        f"--read index=false --save C.npy --param STEP=1,4 --rounds 2 --timeout 30 {QUICK} --csv rows.csv"
    )
    product = np.array([[58, 64], [139, 154]], "<i4")
    np.testing.assert_array_equal(np.load(project / "C.npy"), product, strict=True)
    rows = results("rows.csv")
    assert [row["params"] for row in rows] == [f"STEP={step} HALF=0.5 INDEX=int64_t" for step in (1, 4)]
    for row in rows:
        assert (row["m"], row["n"], row["k"], row["rounds"]) == ("2", "2", "3", "2")
        assert int(row["checksum"], 16) == zlib.crc32(product)
        assert int(row["input_checksum"], 16) == zlib.crc32(np.arange(1, 13, dtype="<i4"))  # A, then B


def test_a_mistake_in_a_header_exits_with_2(gemmlab, project):
    (project / "typo.c").write_text('// /// kernel\n// operation = "matmul"\n// dtyps = ["int32"]\n// ///\n')
    assert "dtyps" in gemmlab("bench typo.c", status=2).stderr
