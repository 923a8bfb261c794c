import csv
import os
import re
import shutil
import subprocess
import sysconfig
import venv

import msgspec
import pypdf
import pytest

from artifact.study import ALL_OURS, OURS, add_machine, editing, inside, members, outside, write
from gemmlab.artifact.claims import compare
from gemmlab.model.paper import Paper
from gemmlab.records import store
from gemmlab.records.format import Record
from report.synthetic import experiment, kernel, run

SPEED = {"where": ['kernel == "gpu_a"'], "value": "gflops", "reduce": "geomean", "at_least": 50}


def on(machine, rate, shapes=(8, 16), **options):
    kernels = [kernel("gpu_a", rate, **options), kernel("cpu_b")]
    return run(experiment("one", kernels, shapes, noise=0), machine=machine)


def judged(published, measured, **number):
    paper = msgspec.convert({"numbers": {"Speed": SPEED | number}}, Paper)
    ((old, new),) = compare(paper, published, measured)
    assert old.verdict == "holds"
    return new.verdict, new.value and round(new.value)


@pytest.mark.parametrize("where", ['machine == "h100"', 'machine == "a100"', 'machine != "h100"', "m > 0"])
def test_no_published_time_stands_in_for_this_machines(where):
    published, where = [on("h100", 900), on("a100", 400)], [*SPEED["where"], where]
    assert judged(published, on("h100", 60), where=where) == ("holds", 60)
    assert judged(published, on("h100", 40), where=where) == ("fails", 40)
    assert judged(published, on("h100", "wrong"), where=where) == ("fails", None)
    assert judged(published, on("h100", "skipped"), where=where) == ("not tested", None)
    assert judged(published, None, where=where) == ("not tested", None)


def test_a_claim_is_tested_on_all_its_rows_or_not_at_all():
    fast = on("h100", 900)
    assert judged([fast, on("a100", 400, shapes=[8, 32])], fast) == ("not tested", None)
    assert judged([fast, on("before", 400, text="Another version.")], fast) == ("not tested", None)
    in_part = on("h100", lambda shape, _: 900 if shape[0] == 8 else "skipped")
    assert judged([fast], in_part, where=[*SPEED["where"], 'status == "ok"']) == ("not tested", None)


@pytest.mark.thorough
def test_the_readme_leads_to_a_reproduction_and_the_paper(project, tmp_path):
    """Its commands as they stand, but that pip finds every package except gemmlab installed."""
    add_machine(project, "there")
    with editing(project) as config:
        config["paper"]["numbers"]["There"] = ALL_OURS | {"where": 'machine == "there" and kernel == "ours"'}
        config["paper"]["numbers"]["There"]["at_most"] = 1000
    (folder := tmp_path / "evaluator").mkdir()
    inside(project, "archive", "-o", folder / "ARCHIVE.tar.gz")
    project.parent.rename(hidden := tmp_path / "out of reach")
    try:
        venv.create(folder / "venv", with_pip=False, symlinks=True)
        packages = next(folder.glob("venv/lib/*/site-packages"))
        (packages / "others.pth").write_text(sysconfig.get_path("purelib"))
        readme = members(folder / "ARCHIVE.tar.gz")["README.md"].decode()
        script = re.sub(r".* -m venv .*", "", "".join(re.findall(r"```sh\n(.*?)```", readme, re.S)))
        script = script.replace(
            "pip install", "python -m pip install --no-index --no-deps --ignore-installed ./*.whl; :"
        )
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        script += "python -c 'import gemmlab; print(gemmlab.__file__)'"
        done = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
        )
    finally:
        hidden.rename(project.parent)
    printed = done.stdout + done.stderr
    assert done.returncode == 0, printed
    assert str(packages / "gemmlab") in printed and "is not the archive's" not in printed
    assert "2 rows measured now, 0 kept" in printed and "Reproduced: all 2 claims hold" in printed
    assert "takes the place of here and there" in printed and "no sandbox" in printed
    ours, _ = csv.DictReader((folder / "reproduced/claims.csv").open())
    assert ours["published"] != ours["measured"] and ours["verdict"] == "holds"
    drawn = pypdf.PdfReader(folder / "reproduced/claims.pdf").pages[0].extract_text()
    assert drawn.count("published:") == drawn.count("measured:") == drawn.count("holds") == 2
    assert (folder / "reproduced/study/study/paper.txt").read_text().startswith("text\nrefs\n\\newcommand")
    assert " on reproduction" in (folder / "reproduced/study/study/results/here/report.html").read_text()
    assert " on reproduction" not in (folder / "artifact/study/redrawn/report.html").read_text()


@pytest.mark.thorough
def test_a_kernel_that_is_wrong_here_fails_it(packed, tmp_path):
    write(tmp_path, {"home/.wrong": ""})
    done = outside(tmp_path, "reproduce", packed, env=os.environ | {"HOME": str(tmp_path / "home")})
    assert done.returncode == 1 and "Not reproduced: ours is `wrong` and Ours fails" in done.stdout
    assert (tmp_path / "study-reproduced/claims.pdf").exists()


@pytest.mark.thorough
def test_a_study_from_a_clusters_gpus_and_many_threads(project, tmp_path, host):
    """Its records are edited to say so."""
    if host.gpu:
        pytest.skip("this machine has a GPU")
    settings = {"devices": ["cpu", "gpu"], "threads": 4096}
    with editing(project) as config:
        config |= settings
        config["paper"]["numbers"]["OnGpu"] = ALL_OURS | {"where": 'kernel == "on_gpu"', "at_least": 0.001}
        config["paper"]["numbers"]["Wide"] = ALL_OURS | {"where": "threads == 4096", "at_least": 0.001}
    manifest = store.load_run(folder := project / "results/here").manifest
    store.save(folder / "run.json", msgspec.structs.replace(manifest, config=manifest.config | settings))
    for name in manifest.records:
        record = store.load(folder / name, Record)
        record.settings = msgspec.structs.replace(record.settings, threads=4096)
        record.measurements = store.load(folder / manifest.records[0], Record).measurements
        store.save(folder / name, record)
    inside(project, "archive", "-o", tmp_path / "a.tar.gz")
    done = outside(tmp_path, "reproduce", "a.tar.gz")
    assert (
        done.returncode == 1 and "Not reproduced: OnGpu is not tested and Wide is not tested." in done.stdout
    )
    assert re.search(r"Ours .* holds", done.stdout) and re.search(
        r"OnGpu .* not tested: .*no NVIDIA driver", done.stdout
    )
    assert re.search(rf"Threads +4096 +{host.threads(4096)}", done.stdout)


@pytest.mark.thorough
def test_kernels_from_elsewhere_and_a_study_without_claims(tmp_path):
    """One is named by an absolute path with a wildcard, and one is a link that looks beside its real file."""
    plain = re.sub(r"(?s)from _helper.*?else 1\n", "FACTOR = SIGN = 1\n", OURS)
    matmul = """#include "../include/step.h"
        void matmul(long m, long n, long k, const T* a, const T* b, T* c) {
            for (int i = 0; i < m * n; i += STEP) {
                c[i] = 0;
                for (int p = 0; p < k; ++p) c[i] += a[i / n * k + p] * b[p * n + i % n];
            }
        }"""
    config = f"""
        machine: here
        budget: 0.01
        roofs: false
        kernel_dirs: [kernels]
        kernels: {{"c_{{name}}": {{source: "{tmp_path}/alice/repo/src/{{name}}.c", operation: matmul}}}}
        experiments: {{mine: {{shapes: [8], kernels: [c_used, linked]}}}}"""
    real = plain + "(Path(__file__).resolve().parent / 'table.txt').read_text()\n"
    write(
        tmp_path / "alice",
        {"repo/src/used.c": matmul, "repo/src/unused.c": "", "repo/include/step.h": "#define STEP 1"},
    )
    write(tmp_path / "alice", {"other/linked.py": real, "other/table.txt": ""})
    write(folder := tmp_path / "project", {"config/config.yaml": config, "kernels/README": ""})
    (folder / "kernels/linked.py").symlink_to(tmp_path / "alice/other/linked.py")
    assert outside(folder, "run").returncode == 0
    printed = inside(folder, "archive", "-o", tmp_path / "a.tar.gz")
    assert "unused" not in printed and "alice" not in str(members(tmp_path / "a.tar.gz"))
    shutil.rmtree(tmp_path / "alice")
    done = outside(tmp_path, "reproduce", "a.tar.gz")
    assert (
        done.returncode == 0 and "makes no claims, so no time was judged. 2 rows are verified" in done.stdout
    )
