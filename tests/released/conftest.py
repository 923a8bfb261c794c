import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COLUMNS = (
    "machine,experiment,operation,kernel,device,scope,dtype,m,n,k,params,status,detail,checksum,input_checksum,"
    "error,rounds,samples,seconds,seconds_low,seconds_high,gflops,gbytes_per_s,speedup,interval,warning,threads"
)


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).with_name("project"), tmp_path / "project")


@pytest.fixture
def gemmlab(project, tmp_path):
    """Runs a command in the project, checks its exit status, and gives the finished process."""
    environment = os.environ | {"COLUMNS": "200", "TMPDIR": str(tmp_path)}
    if paths := os.environ.get("PYTHONPATH"):  # a relative one would be lost in the project's folder
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(p).absolute()) for p in paths.split(os.pathsep))

    def run(words, status=0, module="gemmlab"):
        command = [sys.executable, "-m", module, *words.split()]
        done = subprocess.run(
            command, cwd=project, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def results(project):
    """Reads a results table in the project, and checks its columns."""

    def read(name):
        lines = (project / name).read_text().splitlines()
        assert set(COLUMNS.split(",")) <= set(lines[0].split(","))
        return list(csv.DictReader(lines))

    return read
