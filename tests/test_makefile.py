"""What docs/install.md says of make, as far as it can be seen without installing anything."""

import os
import re
import subprocess

import pytest

from gemmlab.system.paths import ROOT


@pytest.fixture
def make(tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}  # not the settings of a make around us

    def run(*words):
        command = ["make", f"VENV={tmp_path / 'venv'}", *words]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    return run


def test_the_documented_targets_are_the_makefiles():
    documented = re.findall(r"^\| `make ([\w-]+)` \|", (ROOT / "docs/install.md").read_text(), re.M)
    targets = re.search(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
    assert {*documented, "compiler"} == set(targets)


@pytest.mark.parametrize(("variant", "extras"), [("cpu", "opencl"), ("cuda12", "opencl,cuda12")])
def test_run_installs_its_variant_and_passes_options_on(make, variant, extras):
    commands = make("--dry-run", "run", f"VARIANT={variant}", "ARGS=--preset smoke").stdout
    assert f"--constraint requirements/{variant}.txt --editable '.[{extras}]'" in commands
    assert commands.endswith("gemmlab run --preset smoke\n")


@pytest.mark.parametrize(
    ("word", "says"), [("CC=absent", "needs a C compiler"), ("PYTHON=false", "needs Python 3.11 or newer")]
)
def test_what_is_missing_is_named(make, tmp_path, word, says):
    done = make("run", word)
    assert (done.returncode, says in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "venv").exists()
