"""A run is cut short in the middle of a job, and the next one goes on from there."""

import os
import signal

import pytest

from pipeline.lab import Lab, finish, wait_until

# Every Python process loads this. A job of the chosen rule halts when it is about to put a file in its place.
HALT = """
import os, sys, time

def halt(event, arguments):
    script = getattr(sys, "argv", [""])[0]
    if event == "os.rename" and ".partial-" in str(arguments[0]) and script.endswith(os.environ["HALT_IN"]):
        open("halted", "w").close()
        time.sleep(300)

sys.addaudithook(halt)
"""
# The verdict is no script, but a command.
HALT_VERDICT = """#!/bin/sh
[ "$HALT_IN" = .verdict.py ] || exec /bin/cat "$@"
touch halted
sleep 2
exit 1
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    lab.add_kernel("mine")
    lab.write("hook/sitecustomize.py", HALT)
    lab.write("hook/cat", HALT_VERDICT)
    (tmp_path / "hook/cat").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "hook"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hook"), prepend=os.pathsep)
    monkeypatch.setenv("HALT_IN", "no rule")
    return lab


def interrupt(lab, rule, how):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALT_IN", f".{rule}.py")
        running = lab.start(process_group=0)
    try:
        wait_until(lambda: (lab.folder / "halted").exists() or running.poll() is not None)
    finally:
        if running.poll() is None:
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if how == signal.SIGINT else os.kill)(running.pid, how)
    assert "Traceback" not in finish(running).stdout
    (lab.folder / "halted").unlink()


def contents(lab, *patterns):
    return {path: path.read_bytes() for pattern in patterns for path in lab.results.glob(pattern)}


def report(lab):
    return contents(lab, "report.html", "figures/[!.]*", "tables/[!.]*")


def table(lab):
    return contents(lab, "results.csv", "run.json")


@pytest.mark.thorough  # test_failures.py resumes a killed run, and test_damage.py keeps an old report
def test_runs_resume_and_old_results_stay_until_new_ones_are_whole(lab):
    lab.configure({"one": {"shapes": [8], "files": "generated", "kernels": ["mine"]}})
    interrupt(lab, "inputs", signal.SIGKILL)
    interrupt(lab, "verdict", signal.SIGKILL)
    lab.write("results/here/figures/notes.txt", "the user's own")
    old_table, old_report = table(lab), report(lab)
    assert len(old_table) == 2 and lab.results / "report.html" in old_report

    lab.configure({"one": {"shapes": [9], "kernels": ["mine"]}})
    interrupt(lab, "table", signal.SIGINT)
    assert (table(lab), report(lab)) == (old_table, old_report)
    interrupt(lab, "report", signal.SIGKILL)
    assert report(lab) == old_report

    assert lab.run().returncode == 0
    assert [(row["m"], row["status"]) for row in lab.rows()] == [("9", "ok")]
    assert "9x9x9" in (lab.results / "report.html").read_text().replace("×", "x").replace(" ", "")
    assert (lab.results / "figures/notes.txt").exists()
    assert lab.loaded() == ["mine", "mine"]
    assert not list(lab.folder.rglob(".partial-*"))
