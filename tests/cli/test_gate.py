import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gemmlab.catalog import Catalog
from gemmlab.cli.kernel_words import as_experiment
from gemmlab.cli.local_config import local_settings
from gemmlab.errors import UserError
from gemmlab.records.format import Settings
from gemmlab.records.table import COLUMNS, passed, results_table
from gemmlab.report.terminal import print_rows
from gemmlab.study.config.model import catalog_of
from gemmlab.study.gate import with_causes
from records.runs import record, row, run

KERNEL = """# /// kernel
# operation = "matmul"
# device = "cpu"
# ///
import numpy as np
from _pause import pause

def prepare(a, b, c):
    return lambda: (np.matmul(a, b, out=c), pause(len(a)))
"""
HEADER = '// /// kernel\n// operation = "matmul"\n// params = {AGE = 1}\n// ///\n'


def git(*words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True).stdout


def commit(files, folder="."):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    for words in (["init"], ["add", "."], ["commit", "-m", "More"]):
        git("-C", folder, *words)


@pytest.fixture
def repository(gemmlab, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))


def kernel_of(word, catalog):
    (name,) = as_experiment([word], None, catalog)["kernels"]
    return catalog.kernels["matmul"][name]


def test_a_change_to_a_helper_fails_the_gate(gemmlab, repository):
    commit({"k.py": KERNEL, "_pause.py": "def pause(m): pass"})
    Path("_pause.py").write_text("import time\ndef pause(m): m == 9 and time.sleep(0.01)")
    options = ("--shape", 9, "--budget", 0.01, "--threads", 1, "--at-least", 0.5, "--json")
    status, out, err = gemmlab("bench", "HEAD:k.py", "k.py", *options)
    old, new = json.loads(out)
    assert status == 1 and list(old) == COLUMNS and "Failed: 2 ok (1 too slow)" in err
    assert (old["kernel"], old["status"], old["detail"], old["joules"]) == ("k@HEAD", "ok", "", None)
    assert new["status"] == "ok" and "the speed of k@HEAD" in new["detail"] and new["samples"] >= 10


GATE = ("--shape", 9, "--budget", 0.01, "--threads", 1, "--at-least", 0.5)
PAUSE = "import time\ndef pause(m): m == 9 and time.sleep({})"


def test_a_package_on_the_pythonpath_is_as_old_as_the_revision(gemmlab, repository, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src", prepend=os.pathsep)
    commit({"k/k.py": KERNEL, "src/_pause/__init__.py": "def pause(m): pass"})
    commit({"src/_pause/__init__.py": PAUSE.format(0.01)})
    status, out, _ = gemmlab("bench", "old=HEAD~1:k/k.py", "k/k.py", *GATE)
    assert status == 1 and "1 too slow" in out


def test_a_header_in_the_config_is_as_old_as_the_revision(repository):
    config = "kernels: {{k: {{source: k.c, operation: matmul, params: {{AGE: {}}}}}}}"
    commit({"k.c": "", "config/config.yaml": config.format(1)})
    commit({"config/config.yaml": config.format(2)})
    catalog = catalog_of(local_settings(None))
    old = kernel_of("old=HEAD~1:k.c", catalog)
    assert [each.header.params["AGE"] for each in (old, catalog.siblings_of(old)["k"])] == [1, 1]
    assert kernel_of("k.c", catalog).header.params["AGE"] == 2


@pytest.mark.thorough
def test_an_old_kernel_that_reads_todays_file_is_refused(gemmlab, repository):
    reads = "import os\n" + PAUSE.format("SECONDS") + "\nSECONDS = float(os.popen('cat seconds').read())"
    commit({"k.py": KERNEL, "_pause.py": reads, "seconds": "0.001"})
    assert gemmlab("bench", "old=HEAD:k.py", *GATE[:-2]).status == 0
    Path("seconds").write_text("0.01")
    status, out, err = gemmlab("bench", "old=HEAD:k.py", "k.py", *GATE)
    assert (status, out) == (2, "") and "old has read today's seconds" in err


def test_a_revision_is_spelt_as_in_git(repository, monkeypatch):
    commit({"k.c": HEADER, "src/k.c": HEADER + "// inner", "src/gone.c": HEADER, "src/bare.c": "// old"})
    Path("src/gone.c").unlink()
    commit({"k.c": HEADER.replace("1", "2"), "src/bare.c": "// new"})
    Path("k.c").write_text(HEADER.replace("1", "3"))
    git("add", "k.c")
    Path("k.c").write_text(HEADER.replace("1", "4"))
    state = git("status", "--porcelain")
    catalog = Catalog(entries={"bare": {"source": "src/bare.c", "operation": "matmul", "call": "go()"}})

    for word, name, age in (
        ("HEAD~1:k.c", "k@HEAD~1", 1),
        ("old=HEAD:k.c", "old", 2),
        (":k.c", "k@index", 3),
    ):
        kernel = kernel_of(word, catalog)
        assert (kernel.name, kernel.header.params) == (name, {"AGE": age})
    bare = kernel_of("HEAD~1:src/bare.c", catalog)
    assert (bare.content, bare.header.call) == (b"// old", "go()")
    assert catalog.siblings_of(kernel_of("HEAD~1:k.c", catalog))["bare"].content == b"// old"
    assert catalog.siblings_of(kernel_of("k.c", catalog))["bare"].content == b"// new"
    monkeypatch.chdir("src")
    assert kernel_of("a=HEAD:./k.c", catalog).content.endswith(b"inner")
    assert not kernel_of("b=HEAD:k.c", catalog).content.endswith(b"inner")
    assert kernel_of("HEAD~1:gone.c", catalog).path.exists()
    assert git("status", "--porcelain") == state
    del catalog
    assert not bare.path.exists()


def test_a_submodule_is_as_old_as_the_revision(repository):
    commit({"tile.h": "old"}, "vendor")
    commit({"k.c": HEADER})
    commit({"tile.h": "new"}, "vendor")
    catalog = Catalog()
    assert (kernel_of("HEAD:k.c", catalog).path.parent / "vendor/tile.h").read_text() == "old"


def test_a_revision_that_cannot_be_had_is_a_mistake(repository, monkeypatch):
    with pytest.raises(UserError, match="not a git repository"):
        kernel_of("HEAD:k.c", Catalog())
    commit({"src/k.c": HEADER})
    catalog = Catalog()
    for word, message in (
        ("HEAD~1:src/k.c", "no revision 'HEAD~1'"),
        ("--all:src/k.c", "no revision '--all'"),
        ("HEAD:k.c", "no such file. .*src/k.c"),
        (f"HEAD:{os.devnull}", "no such file"),
    ):
        with pytest.raises(UserError, match=message):
            kernel_of(word, catalog)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs git"):
        kernel_of("HEAD:src/k.c", catalog)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cpu_naive --at-least nan", "such as 0.95"),
        ("gpu_naive stream_serial --at-least 1", "transfers"),
        ("cpu_naive --at-least 1", "no kernel to compare with cpu_naive"),
        (
            "omp_tiled cpu_naive --shape 8 --at-least 1 -p TILE=8,16 --where TILE<=16",
            "leaves out omp_tiled at TILE=",
        ),
    ],
)
def test_a_gate_that_could_not_fail_is_refused(gemmlab, words, message):
    status, out, err = gemmlab("bench", *words.split(), "--json")
    assert (status, out) == (2, "") and message in err


def gated(new, old):
    records = record("old", row(*old)), record("new", new)
    for each in records:
        each.settings = Settings(0, 1, 60, 1, paired=True)
    return with_causes(results_table(run(*records, baseline="old")), 0.95)


def test_drift_cancels_and_noise_is_no_proof():
    drift, noise = np.linspace(1, 3, 40), np.random.default_rng(0).lognormal(0, 1, 40)
    assert passed(gated(row(*drift * 1.05), drift))
    assert not passed(slower := gated(row(*drift * 1.06), drift))
    assert list(slower.detail) == ["", "it has 0.943× the speed of old (0.943 to 0.943), and needs 0.95×"]
    assert passed(noisy := gated(row(*drift * 1.2 * noise / np.median(noise)), drift))
    assert noisy.paired_speedup[1].median < 0.9
    assert not passed(gated(row(status="skipped", detail="no GPU"), drift))


def test_a_row_that_was_not_compared_fails(capsys):
    old = record("old", row(1, point={"ROWS": 4}), defaults={"ROWS": 4})
    new = record("new", row(1, point={"ROWS": 4}), row(1, point={"ROWS": 8}))
    old.settings = new.settings = Settings(0, 1, 60, 1, paired=True)
    table = with_causes(results_table(run(old, new, baseline="old", sweep={"ROWS": [4, 8]})), 0.5)
    assert list(table.detail) == ["", "", "old has no time at ROWS=8 to compare it with"]
    print_rows(table, "old")
    assert "Failed: 3 ok (1 not compared)" in capsys.readouterr().out


def test_a_caveat_that_fails_a_strict_run_is_its_cause():
    stored = run(record("a", row(1, caveats={"range": "it overflowed"})))
    assert with_causes(results_table(stored), None).detail[0] == ""
    stored.manifest.config["strict"] = True
    assert with_causes(results_table(stored), None).detail[0] == "caveat range: it overflowed"
