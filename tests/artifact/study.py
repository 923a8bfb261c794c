"""A user's study with a paper, whose kernels read files in every way that an archive must follow."""

import contextlib
import shutil
import subprocess
import sys
import tarfile

import msgspec
import numpy as np
import yaml
from typer.testing import CliRunner

from gemmlab.cli import app
from gemmlab.errors import UserError
from gemmlab.records import store

OURS = '''"""NumPy's product, after reading files of all kinds."""

# /// kernel
# operation = "matmul"
# device = "cpu"
# ///

import os
from pathlib import Path

import numpy as np
from _helper import FACTOR

assert Path("../common/beside.txt").read_text() == "beside"
assert Path("tables/linked.txt").read_text() == "linked"
assert os.listdir("listed") is not None and Path(".env").exists() in (True, False)
assert Path("probed.txt").exists() and os.stat("look.mplstyle")
SIGN = -1 if Path(os.environ["HOME"], ".wrong").exists() else 1


def prepare(a, b, c):
    return lambda: np.matmul(a * FACTOR * SIGN, b, out=c)
'''
ON_GPU = """// It is skipped without a GPU, so no record lists its helper.
// /// kernel
// operation = "matmul"
// block = [16, 16]
// ///
#include "tile.cuh"
"""
SNAKEFILE = """from gemmlab import SNAKEFILE
include: SNAKEFILE
rule all:
    input: "paper.txt"
rule paper:
    input: "paper.tex", PAPER
    output: "paper.txt"
    log: "paper.log"
    shell: "cat paper.tex refs.bib {RUN}/paper/numbers.tex > {output} 2> {log}"
"""
ALL_OURS = {"experiment": "mine", "where": 'kernel == "ours"', "value": "speedup", "reduce": "min"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make(top):
    """The project's folder, whose run on `here` has passed."""
    folder = top / "my project"
    write(top, {"common/beside.txt": "beside", "common/unread.txt": "private", "store/linked.txt": "linked"})
    write(folder, {"kernels/ours.py": OURS, "kernels/_helper.py": "FACTOR = 1", "kernels/unused.py": OURS})
    write(folder, {"kernels/on_gpu.cu": ON_GPU, "kernels/tile.cuh": "", "Snakefile": SNAKEFILE})
    write(folder, {"paper.tex": "text\n", "refs.bib": "refs\n", "look.mplstyle": "font.size: 8"})
    write(
        folder, dict.fromkeys([".env", ".git/HEAD", "notes.txt", "probed.txt", "listed/name.txt"], "private")
    )
    (folder / "tables").symlink_to(top / "store")
    for path in (folder / "A.npy", top / "B.npy"):
        np.save(path, np.arange(64.0, dtype="float32").reshape(8, 8))
    files = {"a": "A.npy", "b": {"path": str(top / "B.npy")}}
    config = {
        "machine": "here",
        "devices": ["cpu"],
        "threads": 1,
        "budget": 0.01,
        "roofs": False,
        "kernel_dirs": [str(folder / "kernels")],
        "cluster": {"account": "grant4711"},
        "figures": {"formats": ["svg"], "style": "look.mplstyle"},
        "experiments": {"mine": {"files": files, "kernels": ["ours", "on_*"], "baseline": "cpu_numpy"}},
        "paper": {"sources": ["*.bib"], "numbers": {"Ours": ALL_OURS | {"at_least": 0.001}}},
    }
    write(folder, {"config/config.yaml": yaml.safe_dump(config, sort_keys=False)})
    assert outside(folder, "run").returncode == 0
    return folder


@contextlib.contextmanager
def editing(folder):
    config = yaml.safe_load((folder / "config/config.yaml").read_text())
    yield config
    write(folder, {"config/config.yaml": yaml.safe_dump(config, sort_keys=False)})


def add_machine(folder, name):
    """The same records, as another machine's stored run."""
    other = shutil.copytree(folder / "results/here", folder / "results" / name)
    store.save(other / "run.json", msgspec.structs.replace(store.load_run(other).manifest, machine=name))
    with editing(folder) as config:
        config["paper"]["runs"] = [f"results/{name}"]
    return other


def outside(folder, *words, **options):
    command = [sys.executable, "-m", "gemmlab", *map(str, words)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600, **options)
    print(done.stdout, done.stderr)
    return done


def inside(folder, *words):
    """What the command prints, in this process, which saves the seconds of its imports."""
    with contextlib.chdir(folder):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return result.output


def refusal(folder, *words):
    try:
        inside(folder, *words)
    except UserError as error:
        return str(error)
    raise AssertionError("it was not refused")


def members(path):
    with tarfile.open(path) as tar:
        return {each.name.removeprefix("artifact/"): tar.extractfile(each).read() for each in tar}
