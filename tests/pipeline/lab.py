"""A user's folder with a config and kernels, in which tests run the real pipeline or only plan it."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from gemmlab.system.paths import PACKAGE

KERNEL = '''"""NumPy's product, and whatever else a test needs."""

# /// kernel
# operation = "matmul"
# device = "cpu"
# ///

import os
import time
from pathlib import Path

import numpy as np

LAB = Path.cwd()

with (LAB / "trace").open("a") as trace:
    # Snakemake keeps a file here for each job that is running.
    print("{name}", os.getpid(), len(list((LAB / ".snakemake/scripts").iterdir())), file=trace)
{on_load}


def prepare(a, b, c):
    return lambda: np.matmul({factors}, out=c)
'''
WAIT_FOR_GO = 'while not (LAB / "go").exists(): time.sleep(0.05)'

QUICK = {"machine": "here", "devices": ["cpu"], "budget": 0.01, "roofs": False, "kernel_dirs": ["kernels"]}


@dataclass
class Lab:
    folder: Path

    @property
    def results(self):
        return self.folder / "results" / "here"

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def add_kernel(self, name, on_load="", factors="a, b"):
        self.write(f"kernels/{name}.py", KERNEL.format(name=name, on_load=on_load, factors=factors))

    def configure(self, experiments, **settings):
        (self.folder / "kernels").mkdir(parents=True, exist_ok=True)
        config = QUICK | {"figures": {"formats": ["svg"]}, "experiments": experiments} | settings
        self.write("config/config.yaml", yaml.safe_dump(config, sort_keys=False))

    def copy_to(self, folder):
        return Lab(shutil.copytree(self.folder, folder / "a copy"))

    def start(self, *words, program=("gemmlab", "run"), **options):
        paths = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        return subprocess.Popen(
            [sys.executable, "-m", *program, *words],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *words, **options):
        return finish(self.start(*words, **options))

    def snakemake(self, *words):
        return self.run("--cores", "2", *words, program=["snakemake"])

    def rows(self):
        with (self.results / "results.csv").open() as file:
            return list(csv.DictReader(file))

    def records(self):
        return {
            path.name: json.loads(path.read_text()) for path in self.results.glob("measurements/*/*.json")
        }

    def trace(self):
        """For each process that loaded a kernel: the kernel's name, the process, and how many jobs ran."""
        path = self.folder / "trace"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def loaded(self):
        return [name for name, *_ in self.trace()]


def finish(process, timeout=300):
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    print(output)
    return subprocess.CompletedProcess(process.args, process.returncode, output)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result
