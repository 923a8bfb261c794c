import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gemmlab.cli import app
from gemmlab.records.table import COLUMNS
from gemmlab.system.paths import ROOT

QUICK = ("--budget", 0.01, "--threads", 1)
SHIPPED = ROOT / "kernels"

SCALED = """# /// kernel
# operation = "matmul"
# device = "cpu"
# params = {SCALE = 1, NAPS = 0}
# ///
import time
import numpy as np

def prepare(a, b, c, SCALE, NAPS):
    print("prepared")
    return lambda: (np.matmul(a * SCALE, b, out=c), time.sleep(NAPS / 100))
"""


@pytest.fixture
def matrices(gemmlab):
    Path("A a.csv").write_text("0,1,2\n1,2,3\n4,5,6\n")
    Path("B.txt").write_text("1 0\n0 1\n2 2\n")


def test_files_are_read_as_told_and_c_is_saved(gemmlab, matrices):
    files = ("--files", "A a.csv", "B.txt", "--read", "a.header=true", "--read", "header=false")
    outputs = ("--save", "C c.npy", "--csv", "rows.csv")
    status, out, err = gemmlab(
        "bench", "cpu_naive", "cpu_numpy", "--dtype", "int32", *files, *outputs, *QUICK
    )
    rows = pd.read_csv("rows.csv")
    assert status == 0 and list(rows.columns) == COLUMNS
    assert np.load("C c.npy").tolist() == [[7, 8], [16, 17]]
    assert err.count("A a.csv: text separated by commas; header '0,1,2' skipped") == 1
    assert out.count(rows.checksum[0]) == 2 and rows.input_checksum[0] in out
    assert rows.speedup[1] == pytest.approx(rows.seconds[0] / rows.seconds[1], rel=1e-4)


def test_the_best_point_is_a_verified_one(gemmlab):
    Path("scaled.py").write_text(SCALED)
    sweep = ("-p", "SCALE=1,2", "-p", "naps=1,0")
    status, out, err = gemmlab("bench", "scaled.py", "--shape", 8, *sweep, *QUICK)
    assert status == 1 and "Best verified point of scaled: SCALE=1 NAPS=0" in out
    assert "Failed: 2 ok, 2 wrong" in out
    assert "prepared" in Path(re.search(r"compilers: (.*)", err)[1]).read_text()


def test_no_c_is_saved_from_a_wrong_kernel(gemmlab):
    Path("scaled.py").write_text(SCALED)
    status, out, _ = gemmlab("bench", "scaled.py", "--shape", 8, "-p", "SCALE=2", "--save", "C.txt", *QUICK)
    assert status == 1 and "C.txt was not written" in out and not Path("C.txt").exists()


def test_progress_names_each_row_before_it_is_measured(gemmlab, monkeypatch, capfd):
    from gemmlab.measure.supervisor import Supervisor

    seen, ask = [], Supervisor.ask

    def spy(self, step, *arguments):
        if step == "open":
            case = arguments[0]
            seen.append((case.inputs.problem.shape[0], case.variant.params["align"], capfd.readouterr().err))
        return ask(self, step, *arguments)

    monkeypatch.setattr(Supervisor, "ask", spy)
    shapes = ("--shape", "9x2", "--shape", "3x2")
    assert gemmlab("bench", SHIPPED / "add/cpu_naive.c", *shapes, "-p", "align=4,64", *QUICK).status == 0
    assert len(seen) == 4
    for number, (m, align, shown) in enumerate(seen, start=1):
        assert shown == f"[{number}/4] Measuring {m}x2: cpu_naive align={align}\n"


def test_files_from_windows_work_under_any_path(gemmlab):
    gemmlab("init")
    folder = Path('it\'s a "folder"')
    folder.mkdir()
    for name in ("my_loops.c", "my_einsum.py"):
        text = Path("my_kernels", name).read_text()
        (folder / f"new {name}").write_text(text, encoding="utf-8-sig", newline="\r\n")
    status, out, _ = gemmlab("bench", *folder.iterdir(), "--shape", 8, *QUICK)
    assert status == 0 and "Passed: 2 ok" in out


def test_each_broken_kernel_gets_its_own_file_and_fix(gemmlab):
    Path("broken.c").write_text('// /// kernel\n// operation = "matmul"\n// ///\nvoid gemm(void) {}\n')
    Path("typo.py").write_text(SCALED.replace("np.matmul", "np.matmull"))
    status, out, _ = gemmlab("bench", "broken.c", "typo.py", "--shape", 8, *QUICK)
    assert status == 1
    assert f"{Path.cwd()}/broken.c: the entry point is missing" in out
    assert f"{Path.cwd()}/typo.py:11" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cpu_nave", "KERNEL: unknown matmul kernel 'cpu_nave'. Did you mean 'cpu_naive'?"),
        ("gpu_vectorized --operation matmul", "It is a kernel of the operation add."),
        ("my_kernels/my_lops.c", "Did you mean 'my_kernels/my_loops.c'?"),
        ("elsewhere/cpu_naive.c", "there is no file elsewhere/cpu_naive.c"),
        ("B.txt", "a kernel is a file that ends in one of .c, .cpp, "),
        (f"my_loops.c '{SHIPPED}/add/omp_naive.c'", "omp_naive.c is a kernel for add, not for matmul"),
        ("my_loops --operation mamul", "--operation: unknown operation 'mamul'. Did you mean 'matmul'?"),
        ("my_loops --dtype flaot32", "--dtype: unknown dtype 'flaot32'. Did you mean 'float32'?"),
        ("my_loops --shape 0", "--shape: m is 0"),
        ("my_loops --shape 4x4", "--shape: 4x4 is not a shape for matmul"),
        ("cpu_naive --operation add --shape 8,192", "--shape: '8,192' can be read two ways"),
        ("my_loops --shape 1000000", "GiB of memory"),
        ("my_loops --rounds 0", "--rounds: it is 0, but must be at least 1"),
        ("my_loops --budget nan", "--budget: expected a number"),
        ("my_loops -p ROW=1", "--param: unknown param 'ROW'. Did you mean 'ROWS'?"),
        ("my_loops -p ROWS", "--param: write NAME=VALUE"),
        ("my_loops -p ROWS=1 -p ROWS=2", "ROWS is given twice"),
        ("my_loops -p ROWS=1.5", "takes a whole number"),
        ("my_loops --read header=true", "--read says how to read --files"),
        ("my_loops --files 'A a.csv' B.txt --dtype int32", "set `--read header=true`"),
        (
            "my_loops --files B.txt B.txt --read heder=true",
            "--read: unknown key 'heder'. Did you mean 'header'?",
        ),
        ("my_loops --files B.txt B.txt --read c.header=true", "not c.header"),
        ("my_loops --files B.txt B.txt", "the inner sizes differ"),
        ("my_loops --files B.txt none.txt", "none.txt: No such file"),
        ("my_loops --files B.txt B.txt --shape 2", "either shapes or two files"),
        ("my_loops --files B.txt B.txt --save B.txt", "B.txt is already in use"),
        ("my_loops --csv my_kernels/my_loops.c", "is already in use"),
        ("my_loops --save none/C.txt", "there is no folder none"),
        ("my_loops --csv config", "config is a folder"),
        ("my_loops --shape 2 --shape 3 --save C.txt", "give one --shape"),
    ],
)
def test_a_mistake_stops_before_any_measuring(gemmlab, matrices, words, message):
    gemmlab("init")
    status, out, err = gemmlab("bench", *shlex.split(words))
    assert (status, out) == (2, "")
    assert message in err and "Measuring" not in err


def test_a_name_that_one_operation_has_needs_no_operation(gemmlab):
    gemmlab("bench", "gpu_vectorized", "cpu_numpy", "--shape", 8, "--csv", "rows.csv", *QUICK)
    assert list(pd.read_csv("rows.csv").operation) == ["add", "add"]


def test_list_shows_own_kernels_and_why_one_cannot_run(gemmlab, monkeypatch):
    gemmlab("init")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert re.search(r"my_loops .*\n.*ROWS=4; cannot run: no C compiler", gemmlab("list").out)


def test_help_needs_none_of_the_slow_libraries():
    code = "import sys, gemmlab.cli; sys.exit(bool({'numpy', 'pandas', 'snakemake'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_reference_has_every_command_and_option(gemmlab):
    reference = (ROOT / "docs" / "commands.md").read_text()
    for command in app.registered_commands:
        name = command.name or command.callback.__name__
        assert f"`gemmlab {name}" in reference
        for option in re.findall(r"--[a-z]+", gemmlab(name, "--help").out):
            assert option in reference or option == "--output"  # shown as -o


def test_products_of_sizes_and_ranges(gemmlab):
    Path("scaled.py").write_text(SCALED)
    shapes = ("--shape", "{m: [1, 2], n:3, k: 4}", "--shape", "4..8*2x5x6")
    gemmlab("bench", "scaled.py", *shapes, "-p", "NAPS=0..1", "--dtype", "i8", "--csv", "rows.csv")
    rows = pd.read_csv("rows.csv")
    assert list(rows.m) == [1, 1, 2, 2, 4, 4, 8, 8] and list(rows.params[:2].str[-1]) == ["0", "1"]
    assert "--shape: cannot read {m: [1" in gemmlab("bench", "scaled.py", "--shape", "{m: [1").err


def test_narrow_files_are_rounded_and_c_is_saved(gemmlab, matrices):
    Path("A.txt").write_text("1.001 2 3\n4 5 6\n")
    files = ("--files", "A.txt", "B.txt", "--save", "C.csv")
    status, out, err = gemmlab("bench", "cpu_numpy", "--dtype", "fp8", "--transpose", "B", *files, *QUICK)
    assert status == 0 and "1 of 6 values rounded to float8_e4m3" in err
    assert "float8_e4m3 matmul (C in bfloat16, B transposed) 2x2x3" in out
    assert Path("C.csv").read_text() == "7.0,8.0\n16.0,17.0\n"


def test_the_flags_of_a_problems_kind_repeat(gemmlab):
    words = [
        "cpu_numpy",
        "--shape",
        "16",
        "--budget",
        "0.01",
        "--transpose",
        "a",
        "--transpose",
        "b",
        "--values",
        "wide",
        "--values",
        "sparse",
    ]
    rows = json.loads(gemmlab("bench", *words, "--json").out)
    assert [(row["transpose"], row["values"]) for row in rows] == [
        (transpose, values) for transpose in "ab" for values in ("wide", "sparse")
    ]
    assert "--save writes one matrix" in gemmlab("bench", *words, "--save", "c.npy").err
