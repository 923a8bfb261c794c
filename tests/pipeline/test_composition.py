"""Plain Snakemake, with gemmlab's rules in a Snakefile of the user's. `make test-snakemake` tries other versions."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

import gemmlab
from pipeline.lab import QUICK, WAIT_FOR_GO, Lab, finish, wait_until

STUDY = {"one": {"shapes": [8], "kernels": ["mine"]}}
INCLUDE = "from gemmlab import SNAKEFILE\n{}\ninclude: SNAKEFILE\n"
MODULE = """
from gemmlab import SNAKEFILE
{}
module bench:
    snakefile: SNAKEFILE
    {}
use rule * from bench as gemmlab_*
RUN, PAPER = bench.RUN, bench.PAPER
"""
READ = 'configfile: "study.yaml"'
ALL = 'rule all:\n    input: RUN / "results.csv"\n    default_target: True\n'

DOWNSTREAM = """
rule all:
    input: "rows.txt", "figure.txt"
    default_target: True

rule rows:
    input: RUN / "results.csv"
    output: "rows.txt"
    run:
        Path(output[0]).write_text(config["title"] + Path(input[0]).read_text())

rule figure:
    input: RUN / "figures/one-ladder.csv", RUN / "tables/one.tex", RUN / "report.html", PAPER
    output: "figure.txt"
    shell: "cat {input:q} > {output}"
"""
# Each looks for a while at the scripts that Snakemake is running.
NEIGHBOURS = """
LOOK = "for i in 1 2 3 4 5; do ls .snakemake/scripts >> {output} 2>/dev/null || true; sleep 0.1; done"

onstart:
    Path("started").touch()

rule all:
    input: rules.gemmlab_table.output, "none.txt", "one.txt", "python.txt"
    default_target: True

rule without_threads:
    output: "none.txt"
    threads: 0
    shell: LOOK

rule with_one:
    output: "one.txt"
    priority: -10
    shell: LOOK

rule in_python:
    output: "python.txt"
    run:
        Path(output[0]).write_text(" ".join(map(str, Path(".snakemake").glob("scripts/*"))))
"""


@pytest.fixture
def lab(tmp_path):
    """It has no profile, and its config is study.yaml."""
    lab = Lab(tmp_path / "my lab")
    lab.add_kernel("mine")
    configure(lab)
    return lab


def configure(lab, own=None, **settings):
    config = QUICK | {"figures": {"formats": ["svg"]}, "experiments": STUDY} | settings
    lab.write("study.yaml", yaml.safe_dump(own | {"gemmlab": config} if own else config))


def planned(run):
    """The records that a dry run would make, without their fingerprints."""
    assert run.returncode == 0
    return sorted(re.findall(r"^ +output: results/(\S+)/measurements/(\S+)\.\S+\.json", run.stdout, re.M))


def times(lab, *patterns):
    return {path: path.stat().st_mtime_ns for pattern in patterns for path in lab.folder.glob(pattern)}


def test_after_init_snakemake_does_what_gemmlab_run_does(tmp_path):
    lab = Lab(tmp_path / "my lab")
    lab.add_kernel("mine")
    lab.add_kernel("stuck", WAIT_FOR_GO)
    lab.configure({"one": {"shapes": [8], "kernels": ["mine", "stuck"]}})
    subprocess.run([sys.executable, "-m", "gemmlab", "init"], cwd=lab.folder, check=True)
    assert "/" not in re.sub(r"#.*|RUN /", "", (lab.folder / "Snakefile").read_text())

    with lab.start("--cores", "2", program=["snakemake"]) as killed:
        try:
            wait_until(lambda: "stuck" in lab.loaded() or killed.poll() is not None)
        finally:
            killed.send_signal(signal.SIGKILL)
    lab.write("go", "")
    run = lab.snakemake()
    assert run.returncode == 0 and lab.loaded() == ["mine", "stuck", "stuck"]
    assert re.findall(r"^\[.*", run.stdout, re.M) == ["[1/3] one stuck: 1 ok", "[2/3] table", "[3/3] report"]
    assert "localrule" not in run.stdout and run.stdout.endswith("Report: results/here/report.html\n")

    again = lab.run()
    assert again.returncode == 0 and "Nothing to be done" in again.stdout and "Passed: 2 ok" in again.stdout


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("snakefile", "words"),
    [
        (None, ["-s", gemmlab.SNAKEFILE, "--configfile", "study.yaml"]),
        (INCLUDE.format(READ) + ALL, []),
        (INCLUDE.format(READ + "\nconfig['experiments']['one']['shapes'] = [(8, 4, 2)]") + ALL, []),
        (MODULE.format(READ, "config: config") + ALL, []),
        (MODULE.format(READ, "") + ALL, []),
        (MODULE.format("", f"config: {QUICK | {'experiments': STUDY}}") + ALL, []),
    ],
    ids=["installed", "include", "edited", "module", "module without", "module with its own"],
)
def test_the_config_is_honoured(lab, snakefile, words):
    lab.write("Snakefile", snakefile or "")
    run = lab.snakemake("-n", *words, "--config", "rounds=2")
    assert planned(run) == [("here", "one/mine.round1"), ("here", "one/mine.round2")]


@pytest.mark.thorough
def test_own_keys_have_a_place_and_mistakes_are_still_found(lab):
    def refusal(*words):
        run = lab.snakemake("-n", *words)
        assert run.returncode == 2 and "Traceback" not in run.stdout
        return run.stdout

    lab.write("Snakefile", INCLUDE.format("") + READ)
    assert "`configfile:` before gemmlab's rules" in refusal()
    lab.write("Snakefile", INCLUDE.format(READ) + ALL)
    configure(lab, title="Mine")
    assert "below a key `gemmlab`" in refusal()
    configure(lab, {"title": "Mine", "rounds": "of applause"})
    assert planned(lab.snakemake("-n", "--config", "title=Ours", "rounds=many")) == [
        ("here", "one/mine.round1")
    ]
    assert "Did you mean 'seed'?" in refusal("--config", "sed=1")
    lab.write("study.yaml", "title: Mine\ngemmlab:\n  seed: 1\n  seed: 2\n")
    assert "study.yaml, line 4: 'seed' is given twice" in refusal()


@pytest.mark.thorough
def test_two_modules_need_a_folder_each(lab):
    def modules(*machines, more=""):
        experiments = {"one": STUDY["one"] | {"files": "generated"}}
        text = "from gemmlab import SNAKEFILE\n"
        text += "rule all:\n    input: lambda _: [a.RUN / 'run.json', b.RUN / 'run.json']\n"
        for seconds, (name, machine) in enumerate(zip("ab", machines, strict=True), start=30):
            config = QUICK | {"machine": machine, "timeout": seconds, "experiments": experiments}
            text += f"module {name}:\n    snakefile: SNAKEFILE\n    config: {config}\n{more}"
            text += f"use rule * from {name} as {name}_*\n"
        lab.write("Snakefile", text)
        return lab.snakemake("-n")

    assert planned(modules("first", "second")) == [
        ("first", "one/mine.round1"),
        ("second", "one/mine.round1"),
    ]
    assert "Two modules would write to results/same" in modules("same", "same").stdout
    assert "`prefix` cannot move a run" in modules("first", "second", more="    prefix: 'sub'\n").stdout


@pytest.mark.thorough
@pytest.mark.parametrize(
    "words",
    [["--jobs", "9", "--scheduler", "greedy"], ["--max-threads", "1", "--set-threads", "gemmlab_measure=1"]],
)
def test_timed_jobs_run_alone_among_the_users(lab, words):
    lab.add_kernel("other")
    configure(lab, experiments={"one": {"shapes": [8], "kernels": ["mine", "other"]}})
    lab.write("Snakefile", MODULE.format(READ, "config: config") + NEIGHBOURS)
    assert lab.snakemake("--cores", "4", *words).returncode == 0
    assert [(name, jobs) for name, _, jobs in lab.trace()] == [("mine", "1"), ("other", "1")]
    assert not any(
        "measure" in (lab.folder / f"{name}.txt").read_text() for name in ("none", "one", "python")
    )
    assert (lab.folder / "started").exists()


@pytest.mark.thorough
def test_a_module_holds_the_lock_and_no_trigger_replaces_a_record(lab):
    configure(lab, experiments={"one": STUDY["one"] | {"files": "generated"}})
    waiting = 'rule wait:\n    input: rules.gemmlab_table.output\n    shell: "until test -e go; do sleep 0.1; done"\n'
    lab.write("Snakefile", MODULE.format(READ, "config: config") + waiting)
    running = lab.start("wait", "--cores", "2", "--nolock", program=["snakemake"])
    try:
        wait_until(lambda: lab.loaded() or running.poll() is not None)
        rival = lab.snakemake("--nolock", "--no-hooks")
    finally:
        lab.write("go", "")
    assert rival.returncode == 2 and "Another run is writing to results/here" in rival.stdout
    assert finish(running).returncode == 0

    (record,) = lab.results.glob("measurements/*/*")
    os.utime(
        record, (1000, 1000)
    )  # older than the script, as after a reinstall; and its inputs are others now
    assert planned(lab.snakemake("-n")) == []
    assert lab.snakemake("gemmlab_table", "--forcerun", "gemmlab_measure").returncode == 0
    assert len(lab.records()) == 2 and record.stat().st_mtime == 1000


@pytest.mark.thorough
def test_the_users_rules_follow_the_data_and_stop_at_a_failure(lab):
    def study(at_least):
        claim = {"experiment": "one", "value": "gflops", "at_least": at_least}
        lacking = {"value": "gflops", "where": "gflops > 1e9"}
        configure(lab, {"title": "Mine"}, paper={"numbers": {"Rate": claim, "Lacking": lacking}})

    def outputs():
        return times(lab, "rows.txt", "figure.txt")

    study(1e-9)
    lab.write("Snakefile", INCLUDE.format(READ) + DOWNSTREAM)
    assert (run := lab.snakemake()).returncode == 0 and "Lacking is not tested. No row" in run.stdout
    assert (lab.folder / "rows.txt").read_text() == "Mine" + (lab.results / "results.csv").read_text()
    assert r"\Rate" in (lab.folder / "figure.txt").read_text()
    good = outputs()
    assert "Nothing to be done" in lab.run().stdout and outputs() == good

    study(1e9)
    for run in (lab.snakemake(), lab.snakemake("figure.txt", "--rerun-triggers", "mtime")):
        assert run.returncode == 1 and "claims that hold: 0 of 1" in run.stdout and outputs() == good
    assert lab.loaded() == ["mine"]

    study(1e-9)
    lab.add_kernel("mine", factors="a, -b")
    shutil.rmtree(lab.folder / ".snakemake")
    for run in (lab.snakemake(), lab.snakemake("results/here/results.csv")):
        assert run.returncode == 1 and "Failed: 1 wrong" in run.stdout and outputs() == good
    assert "wrong" in (lab.results / "report.html").read_text() and lab.rows()[0]["status"] == "wrong"

    lab.add_kernel("mine", on_load="# mended")
    assert lab.snakemake().returncode == 0
    assert (lab.folder / "rows.txt").read_text() == "Mine" + (lab.results / "results.csv").read_text()
    assert (
        json.loads((lab.results / "run.json").read_text())["command"] == "gemmlab run --configfile study.yaml"
    )


@pytest.mark.thorough
def test_no_other_name_for_a_runs_files_leads_past_its_verdict(lab):
    def taking(inputs):
        rule = f'rule mine:\n    input: {inputs}\n    output: "mine.txt"\n    shell: "touch {{output}}"\n'
        lab.write("Snakefile", INCLUDE.format(READ) + rule)
        return lab.snakemake()

    assert taking('RUN / "results.csv"').returncode == 0
    assert taking('RUN / "tables", RUN / "results.csv"').returncode == 0
    (lab.folder / "link.csv").symlink_to(lab.results / "results.csv")
    configure(lab, paper={"numbers": {"Rate": {"value": "gflops", "at_least": 1e9}}})
    for name in ('RUN / "tables"', '"results"', 'RUN.absolute() / "results.csv"', '"link.csv"'):
        run = taking(name)  # the first has nothing to do
        assert run.returncode == 2 and "would not wait for the run" in run.stdout
        assert not run.stdout.count("Passed") and not run.stdout.count("Traceback")
        (lab.folder / "mine.txt").unlink(missing_ok=True)
    assert taking('"link.csv", PAPER').returncode == 1 and not (lab.folder / "mine.txt").exists()


@pytest.mark.thorough
def test_gemmlab_run_takes_only_a_snakefile_that_uses_gemmlab(lab):
    lab.write("Snakefile", 'rule theirs:\n    shell: "gemmlab run"\n')
    run = lab.run("-n", "--configfile", "study.yaml")
    assert planned(run) and "theirs" not in run.stdout and "its rules are left out" in run.stdout

    configure(lab, {"title": "Mine"})
    failing = 'rule mine:\n    shell: "echo {config[title]} $FROM_PREFIX; false"\n'
    lab.write(
        "Snakefile", INCLUDE.format('shell.prefix("FROM_PREFIX=kept;")') + failing + "config['title']\n"
    )
    run = lab.run("--configfile", "study.yaml")
    assert run.returncode == 1 and "Mine kept\n" in run.stdout and "Error in rule mine" in run.stdout
    assert run.stdout.endswith("The workflow failed in rule mine.\n")
