import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gemmlab.model.style import Style
from gemmlab.report.build import build_report
from gemmlab.report.experiment import collect, name_machines
from report import synthetic
from report.synthetic import HOSTILE, experiment, kernel, run


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def lone(name, kernel_name="cpu_a"):
    return run(experiment(name, [kernel(kernel_name)]), roofs=[])


@pytest.mark.thorough
def test_the_same_records_give_the_same_bytes_in_another_process(tmp_path):
    (tmp_path / "matplotlibrc").write_text("font.size: 20\nlines.linewidth: 5\naxes.titlepad: 30\n")
    script = (
        "from pathlib import Path; from report.synthetic import typical_run; from gemmlab.report import build; "
        "build.build_report([typical_run('streams', 'int32')], Path('there'), build.Style())"
    )
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        "PYTHONHASHSEED": "1",
        "SOURCE_DATE_EPOCH": "1",
    }
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as other:
        build_report([synthetic.typical_run("streams", "int32")], tmp_path / "here", Style())
    here, there = contents(tmp_path / "here"), contents(tmp_path / "there")
    assert other.returncode == 0
    assert {Path(name).suffix for name in here} == {".pdf", ".svg", ".png", ".csv", ".tex", ".md", ".html"}
    assert [name for name in here | there if here.get(name) != there.get(name)] == []


def test_only_our_own_stale_files_are_removed(tmp_path):
    build_report([lone("old")], tmp_path, Style(formats=("svg", "pdf")))
    users = ["notes.txt", "figures/mine-ladder.pdf", "figures/sub/old-ladder.svg", "tables/old.tex"]
    for name in users:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("the user's")
    assert build_report([lone("new")], tmp_path, Style(formats=("pdf",))) == tmp_path / "report.html"
    ours = [
        "figures/new-ladder.csv",
        "figures/new-ladder.pdf",
        "report.html",
        "tables/new.md",
        "tables/new.tex",
    ]
    assert sorted(contents(tmp_path)) == sorted(ours + users)


def test_a_run_with_nothing_timed_still_gets_its_page_and_table(tmp_path):
    skipped = experiment(
        "gpu", [kernel("gpu_a", "skipped", params={"P": 1})], [8, 16], baseline="gpu_a", sweep={"P": [1, 2]}
    )
    build_report([run(skipped, roofs=[])], tmp_path, Style())
    assert sorted(contents(tmp_path)) == ["report.html", "tables/gpu.md", "tables/gpu.tex"]
    assert (tmp_path / "figures").is_dir()
    assert "| gpu_a P=2 | skipped | skipped |" in (tmp_path / "tables/gpu.md").read_text()


def test_a_csv_cell_is_never_a_formula(tmp_path):
    build_report([lone("one", HOSTILE)], tmp_path, Style(formats=()))
    (row,) = csv.DictReader((tmp_path / "figures/one-ladder.csv").read_text().splitlines())
    assert row["kernel"] == row["label"] == f"'{HOSTILE}"


def test_runs_share_an_experiment_only_if_it_asks_the_same():
    style = Style(names={"testbox": "Box", "shared": "Ours"})
    experiments = collect(name_machines(synthetic.two_runs(), style), style)
    assert [(experiment.stem, experiment.title, experiment.machines) for experiment in experiments] == [
        ("shared", "Ours", ["Box (run 1)", "Box (run 2)"]),
        ("other", "other", ["Box (run 1)"]),
        ("other+2", "other (2)", ["Box (run 2)"]),
    ]


def test_the_style_needs_no_plotting_library():
    script = "import sys, gemmlab.model.style; sys.exit(bool({'matplotlib', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_other_options_ask_another_question():
    runs = [run(experiment("e", [kernel("cpu_a")], [(8, 8, 8)], operation="gemm")) for _ in range(3)]
    for measured, beta in zip(runs, (0, 1, 0), strict=True):
        measured.records[0].measurements[0].options = {"alpha": 1, "beta": beta, "gap": 0}
    found = collect(name_machines(runs, Style()), Style())
    assert [(each.stem, len(each.machines)) for each in found] == [("e", 2), ("e+2", 1)]
