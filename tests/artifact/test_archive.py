import getpass
import io
import os
import re
import shutil
import socket
import tarfile
import zipfile

import numpy as np
import pytest
import yaml

from artifact.study import ALL_OURS, SNAKEFILE, add_machine, editing, inside, members, outside, refusal, write
from gemmlab.artifact.software import requirements
from gemmlab.records import store
from gemmlab.records.format import Record
from gemmlab.system.paths import ROOT
from gemmlab.toolchains.cache import state_of


def test_it_holds_what_the_study_needs_and_lists_it(project, tmp_path):
    add_machine(project, "there")
    printed = inside(project, "archive", "-o", tmp_path / "a.tar.gz")
    found = members(tmp_path / "a.tar.gz")
    assert set(re.findall(r"^ +[\d,]+  (.*)", printed, re.M)) == found.keys() - {"artifact.json"}
    assert "A kernel lists listed/" in printed
    own = {re.sub(r"external/\w+/", "external/", name) for name in found if name.startswith("study/")}
    assert own == {"study/common/beside.txt"} | {
        f"study/study/{name}"
        for name in (
            *("Snakefile", "paper.tex", "refs.bib", "config/config.yaml", "look.mplstyle", "A.npy"),
            *("external/B.npy", "tables/linked.txt", "probed.txt"),
            *("kernels/ours.py", "kernels/_helper.py", "kernels/on_gpu.cu", "kernels/tile.cuh"),
        )
    }
    assert (found["study/study/probed.txt"], found["study/study/look.mplstyle"]) == (b"", b"font.size: 8")
    assert "names it: probed.txt." in printed
    assert {"published/here/run.json", "published/there/results.csv"} <= found.keys()
    assert f"numpy=={np.__version__}\n" in found["requirements.txt"].decode()
    assert b"pytest" not in found["requirements.txt"]
    readme = found["README.md"].decode()
    for said in ("are code", "### there", "roughly 1 minute", "| Ours | at least 0.001 |", "value: speedup"):
        assert said in readme


def test_nothing_tells_whose_it_was(packed, measured):
    found = members(packed)
    with zipfile.ZipFile(
        io.BytesIO(found.pop(next(name for name in found if name.endswith(".whl"))))
    ) as wheel:
        assert "gemmlab/shipped/Snakefile" in wheel.namelist()
        assert not [name for name in wheel.namelist() if "__pycache__" in name or "direct_url" in name]
    whole = b"\n".join([*found.values(), *map(str.encode, found)]).decode(errors="replace")
    for private in ("private", "grant4711", "my project", measured.parent.name, "site-packages", "~/"):
        assert private not in whole
    assert not re.search(rf"/{re.escape(getpass.getuser())}\b|\b{re.escape(socket.gethostname())}\b", whole)
    with tarfile.open(packed) as tar:
        assert {(each.uid, each.gid, each.uname, each.gname, each.mtime) for each in tar} == {
            (0, 0, "", "", 0)
        }
    assert packed.read_bytes()[3:8] == bytes(5)  # gzip's flag for a name, and its time


def test_a_copy_elsewhere_gives_the_same_bytes(project, tmp_path):
    with editing(project) as config:  # the same folder, as a copy must spell it
        config["kernel_dirs"] = ["kernels"]
    inside(project, "archive", "-o", tmp_path / "first.tar.gz")
    shutil.copytree(project.parent / "common", tmp_path / "far/away/common")
    copy = shutil.copytree(project, tmp_path / "far/away/renamed", symlinks=True, copy_function=shutil.copy)
    (copy / "paper.tex").chmod(0o600)
    outside(copy, "archive", "-o", "second.tgz", env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"})
    assert (copy / "second.tgz").read_bytes() == (tmp_path / "first.tar.gz").read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "kernels/ours.py",
        "kernels/_helper.py",
        "kernels/on_gpu.cu",
        "../common/beside.txt",
        "tables/linked.txt",
    ],
)
def test_a_file_that_changed_is_named(project, name):
    write(project, {name: (project / name).read_text() + "\n"})
    assert re.search(f"out of date.*{name}", refusal(project, "archive", "-o", "a.tar.gz"))
    assert not (project / "a.tar.gz").exists()


def test_other_changes_are_found_too(project):
    words = project, "archive", "-o", "a.tar.gz"
    assert "the config's `rounds`" in refusal(*words, "--config", "machine=here", "rounds=2")
    assert "results/new has no finished run" in refusal(*words, "--config", "machine=new")
    assert "has Ours, which the config lacks" in refusal(*words, "--config", "paper={}")
    shutil.copy(project / "kernels/on_gpu.cu", project / "kernels/on_another.cu")
    np.save(project / "A.npy", np.ones((8, 8), "float32"))
    assert re.search("a kernel on_another, A.npy or ", refusal(*words))


def test_a_study_that_failed_is_refused(project):
    with editing(project) as config:
        config["paper"]["numbers"]["Bold"] = ALL_OURS | {"at_least": 1e6}
    assert "Bold fails" in refusal(project, "archive", "-o", "a.tar.gz")
    (path,) = project.glob("results/here/measurements/mine/ours.*")
    record = store.load(path, Record)
    record.measurements[0].status = "wrong"
    store.save(path, record)
    assert "failed (ours: wrong)" in refusal(project, "archive", "-o", "a.tar.gz")


def test_a_private_path_or_account_in_a_users_file_is_refused(project):
    for text, said in ((f"{project}/refs", "holds the path"), ("sbatch --account=grant4711", "account")):
        write(project, {"paper.tex": text})
        assert re.search(f"paper.tex .*{said}", refusal(project, "archive", "-o", "a.tar.gz"))


def test_it_replaces_only_its_own_archive(project):
    write(project, {"mine.tar.gz": "mine"})
    assert "did not write it" in refusal(project, "archive", "-o", "mine.tar.gz")
    assert (project / "mine.tar.gz").read_text() == "mine"
    assert inside(project, "archive", "-o", "a.tar.gz") == inside(project, "archive", "-o", "a.tar.gz")


def test_the_users_own_keys_stay_and_a_missing_source_is_named(project):
    config = yaml.safe_load((project / "config/config.yaml").read_text())
    write(project, {"config/config.yaml": yaml.safe_dump({"title": "Mine", "gemmlab": config})})
    inside(project, "archive", "-o", "a.tar.gz")
    kept = yaml.safe_load(members(project / "a.tar.gz")["study/study/config/config.yaml"])
    assert (kept["title"], kept["gemmlab"]["kernel_dirs"]) == ("Mine", ["kernels"])
    (project / "refs.bib").unlink()
    assert "paper.sources: no file to pack matches *.bib" in refusal(project, "archive", "-o", "a.tar.gz")


def test_what_a_snakefile_spells_out_is_packed_and_a_clusters_profile_is_not(project):
    more = 'rule more:\r\n    input: one="one.csv", made="paper.txt"\r\n    script: "draw.py"\r\n'
    snakefile = 'configfile: "mine.yaml"\nconfigfile: "config/config.yaml"\ninclude: "rules/more.smk"\n'
    write(project, {"Snakefile": snakefile + SNAKEFILE, "rules/more.smk": more, "mine.yaml": "title: Mine"})
    write(project, {"one.csv": "", "rules/draw.py": "", "profiles/default/config.yaml": "executor: slurm"})
    inside(project, "archive", "-o", "a.tar.gz")
    found = {name.removeprefix("study/study/"): text for name, text in members(project / "a.tar.gz").items()}
    assert {"rules/more.smk", "rules/draw.py", "one.csv", "mine.yaml"} <= found.keys()
    assert not {"paper.txt", "paper.log"} & found.keys()
    assert b"slurm" not in found["profiles/default/config.yaml"]


def test_a_file_that_a_kernel_read_far_away_is_refused_unless_it_is_the_machines(project, tmp_path):
    """The record is edited to list them, as it would a file that shares no folder with the project."""
    write(
        tmp_path, dict.fromkeys(["toolkit/bin/cc", "toolkit/lib/libx.so", ".cache/token", "data/table"], "x")
    )
    (path,) = project.glob("results/here/measurements/mine/ours.*")

    def reads(*names):
        record = store.load(path, Record)
        record.dependencies |= {str(tmp_path / name): state_of(tmp_path / name) for name in names}
        store.save(path, record)

    reads("toolkit/lib/libx.so", ".cache/token")
    listed, _, left_out = inside(project, "archive", "-o", "a.tar.gz").partition("Read, but left out")
    assert all(name in left_out and name not in listed for name in ("libx.so", "token"))
    reads("data/table")
    assert "data/table by that path" in refusal(project, "archive", "-o", "a.tar.gz")


def test_a_gpu_run_from_another_machine_gets_its_own_cuda():
    wheel, *pins = requirements([store.load_run(ROOT / "results/published/h100-llm")]).splitlines()
    versions = dict(pin.split("==") for pin in pins if not pin.startswith("#"))
    assert wheel.endswith("[cuda13]") and "cupy-cuda13x" in versions
    assert all(versions.get(name, "13.").startswith("13.") for name in ("cuda-toolkit", "cuda-bindings"))
    assert not [name for name in versions if name.endswith("-cu12")]
