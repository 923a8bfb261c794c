"""What cannot be seen is verified again, a run says what it kept, and what it stores can be published."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from gemmlab.pipeline import steps
from gemmlab.records import store
from gemmlab.storage.cache import tree_hash
from pipeline.lab import Lab

ONE = {"one": {"shapes": [8], "kernels": ["mine"]}}
PLAIN = """# /// kernel
# operation = "matmul"
# device = "cpu"
# ///
import numpy as np
{}
def prepare(a, b, c):
    return lambda: np.matmul(a, SIGN * b, out=c)
"""


@pytest.fixture
def run(here, make_plan, host):
    """The record of the one job, after it was run if the plan wants that."""

    def run():
        plan = make_plan(host)
        ((key, path),) = plan.records.items()
        if not path.exists():
            steps.measure(plan.jobs[key], host, path, Path("log"), in_doubt=plan.in_doubt.get(key))
        return store.load(path, store.Record)

    here.configure(ONE)
    return run


def check_that_it_is_verified_again(run, make_it_wrong):
    first = run().measurements
    assert first[0].status == "ok" and run().measurements == first
    make_it_wrong()
    assert run().measurements[0].status == "wrong"


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("is_right", "change"),
    [
        ("os.stat('flag').st_mtime > 1000", lambda path: os.utime(path, (1, 1))),
        ("not os.access('flag', os.X_OK)", lambda path: path.chmod(0o755)),
    ],
    ids=["date", "permissions"],
)
def test_a_kernel_that_goes_by_more_than_a_files_content_is_verified_again(here, run, is_right, change):
    here.write("flag", "")
    here.write("kernels/mine.py", PLAIN.format(f"import os\nSIGN = 1 if {is_right} else -1"))
    check_that_it_is_verified_again(run, lambda: change(Path("flag")))


def test_a_touched_file_keeps_the_times_and_is_verified_only_once(here, run, make_plan, host):
    here.write("sign", "1")
    here.write("kernels/mine.py", PLAIN.format("SIGN = int(open('sign').read())"))
    first = run().measurements
    os.utime("sign", (1, 1))
    assert make_plan(host).in_doubt
    assert run().measurements == first
    assert not make_plan(host).in_doubt


def test_no_other_user_can_test_a_guess_at_a_variable(tmp_path):
    def state(user):
        code = "from gemmlab.measure.environment import variable_states as of; print(of()['PIN'])"
        variables = os.environ | {"PIN": "1234", "GEMMLAB_CACHE": str(tmp_path / user)}
        return subprocess.check_output([sys.executable, "-c", code], env=variables)

    assert state("one") == state("one") != state("other")


def test_a_kernel_that_asks_a_server_is_verified_again(here, run):
    answers = [b"1"]

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    client.sendall(answers[-1])

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        asks = f"import socket\nSIGN = int(socket.create_connection({server.getsockname()}).recv(9))"
        here.write("kernels/mine.py", PLAIN.format(asks))
        check_that_it_is_verified_again(run, lambda: answers.append(b"-1"))
        server.shutdown(socket.SHUT_RDWR)


def test_on_a_system_that_cannot_watch_a_kernel_is_verified_again(here, run, monkeypatch):
    here.write("old/sitecustomize.py", "import platform\nplatform.release = lambda: '4.18.0'")
    monkeypatch.setenv("PYTHONPATH", "old", prepend=":")
    here.write("kernels/mine.py", PLAIN.format("import os\nSIGN = int(os.popen('cat sign').read())"))
    here.write("sign", "1")
    assert "./sign" not in run().dependencies
    check_that_it_is_verified_again(run, lambda: here.write("sign", "-1"))


def test_a_search_in_doubt_keeps_its_winner_in_every_round(here, make_plan, host):
    counts = (
        "SIGN = 1\nimport pathlib\ncount = pathlib.Path('count')\ncount.write_text(count.read_text() + '.')"
    )
    here.write("count", "")
    here.write(
        "kernels/mine.py",
        PLAIN.format(counts).replace("c):", "c, U):").replace("# device", "# params = {U = 1}\n# device"),
    )
    here.configure({"one": ONE["one"] | {"sweep": {"U": [1, 2]}, "search": 2}}, rounds=2, threads=1)
    runs = []
    for _ in range(2):
        plan = make_plan(host)
        for key, path in plan.records.items():
            steps.measure(
                plan.jobs[key], host, path, Path("log"), plan.searched_in(key), plan.in_doubt.get(key)
            )
        runs.append([store.load(path, store.Record).measurements for path in plan.records.values()])
    assert (len(plan.in_doubt), plan.damaged) == (2, []) and runs[0] == runs[1]


def test_an_edit_inside_a_package_is_seen(tmp_path):
    hashes = []
    for text in ("one", "other", "one"):
        (tmp_path / "module.py").write_text(text)
        hashes.append(tree_hash.__wrapped__(tmp_path, ()))
    assert hashes[0] == hashes[2] != hashes[1]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run amid things that are nobody's business."""
    lab = Lab(tmp_path_factory.mktemp("secret-place") / "project")
    lab.write("settings.py", "SIGN = 1  # secret-module")
    lab.write("../shared/limits.py", "# secret-neighbour")
    lab.write("kernels/_helper.py", "# public helper")
    imports = "import os, sys\nsys.path += ['.', os.path.abspath('../shared')]\nimport _helper, limits"
    lab.write("kernels/mine.py", PLAIN.format(f"{imports}\nfrom settings import SIGN"))
    lab.write("kernels/broken.c", '// /// kernel\n// operation = "matmul"\n// ///\n#include "bad.h"')
    lab.write("kernels/bad.h", "not C;")
    lab.write("secret-folder/unused.c", "")
    lab.configure(
        {"one": {"shapes": [8], "kernels": ["mine", "broken"]}},
        kernel_dirs=[str(lab.folder / "kernels"), "secret-folder"],
        kernels={"secret-entry": {"source": "secret-folder/unused.c", "operation": "matmul"}},
        cluster={"partition": "secret-partition"},
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MKL_LICENSE_KEY", "OMP_TOKEN"):
            patch.setenv(name, "secret-value")
        for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH"):
            patch.setenv(name, "/opt/secret-client", prepend=":")
        patch.setenv("PYTHONPATH", str(tmp_path_factory.mktemp("secret-packages")), prepend=":")
        patch.setenv("OMP_SCHEDULE", "static")
        lab.runs = [lab.run("--config", "cluster={account: secret-account}") for _ in range(2)]
    return lab


def test_records_and_the_page_hold_only_what_belongs_there(lab):
    assert [row["status"] for row in lab.rows()] == ["ok", "error"]
    files = [path for pattern in ("*.html", "*.json", "*.csv", "*.md") for path in lab.results.rglob(pattern)]
    for path in files:
        assert re.findall(r"secret-\w+|LICENSE_KEY|OMP_TOKEN", path.read_text()) == [], path
    page = (lab.results / "report.html").read_text()
    assert all(text in page for text in ("public helper", "OMP_SCHEDULE=static", "kernels/bad.h:1"))
    assert json.loads((lab.results / "run.json").read_text())["config"]["kernel_dirs"] == ["kernels"]


def test_a_run_says_what_it_measured_and_what_it_kept(lab):
    assert "2 rows measured now, 0 kept.\n" in lab.runs[0].stdout
    earliest = min(record["created"] for record in lab.records().values())
    assert f"0 rows measured now, 2 kept from {earliest[:16].replace('T', ' ')}" in lab.runs[1].stdout


@pytest.mark.thorough
def test_a_copy_keeps_the_record_of_a_kernel_that_starts_a_program(tmp_path):
    lab = Lab(tmp_path / "project")
    lab.write("kernels/mine.py", PLAIN.format("import os\nSIGN = int(os.popen('cat sign').read())"))
    lab.write("sign", "1")
    lab.configure(ONE)
    assert lab.run("table").returncode == 0
    copy = lab.copy_to(tmp_path)
    assert copy.run("table").returncode == 0 and copy.records() == lab.records()
    copy.write("sign", "-1")
    copy.run("table")
    assert [row["status"] for row in copy.rows()] == ["wrong"]
