"""Energy and counters, against a made-up RAPL, NVML and ncu."""

import csv
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gemmlab.errors import Unavailable
from gemmlab.measure import energy
from gemmlab.measure.case import Case
from gemmlab.measure.observations import add_observations
from gemmlab.model import Variant
from gemmlab.model.style import Style
from gemmlab.records.format import Counters, Energy
from gemmlab.report.build import build_report
from gemmlab.runtimes.cpu import rapl
from gemmlab.runtimes.cuda import ncu
from gemmlab.system.paths import ROOT
from records.runs import record, row, run

# It gets into its own processes what a CPU kernel lacks: a counter that shows 50 W, and a profiler.
KERNEL = """# /// kernel
# operation = "matmul"
# device = "cpu"
# ///
import contextlib, time
import numpy as np
from gemmlab.measure import counters, energy
from gemmlab.runtimes.cuda import ncu

calls = []

@contextlib.contextmanager
def profiled():
    calls.clear()
    yield
    with open("profiled", "w") as file:
        print(len(calls), file=file)

ncu.profiled, counters.PROFILED_RUNTIMES = profiled, ("cpu",)
energy.PackageMeter = lambda: lambda: 50 * time.perf_counter()
energy.SETTLE_SECONDS, energy.WINDOW_SECONDS, energy.BATCH_SECONDS = 0.01, 0.3, 0.001

def prepare(a, b, c):
    return lambda: (np.matmul(a, b, out=c), calls.append(1))
"""
NCU = """#!/bin/sh
echo "$LC_ALL $*" > asked
while [ "${1#--}" != "$1" ]; do
    case $1 in --csv) shift; continue;; --export) echo report > "$2";; --log-file) cp answer "$2";; esac
    shift 2
done
exec "$@"
"""


def answer(*launches):
    """As `ncu --csv --page raw` lays it out: names, units, and then a line for each launch."""
    lines = [
        ["ID", "Kernel Name", "Block Size", *ncu.METRICS],
        ["", "", "", "ns", *[""] * (len(ncu.METRICS) - 1)],
    ]
    for number, launch in enumerate(launches):
        lines.append(
            [number, "gemm<8, 4>(int, T *)", "(32, 8, 1)", *(launch.get(name, "0") for name in ncu.METRICS)]
        )
    table = "".join(",".join(f'"{cell}"' for cell in line) + "\n" for line in lines)
    return f"==PROF== Connected to process 7 (python)\n{table}==PROF== Report: call.ncu-rep\n"


def test_bench_observes_a_verified_row(gemmlab, monkeypatch):
    Path("mine.py").write_text(KERNEL)
    Path("answer").write_text(answer({ncu.DURATION: "10", ncu.SECTORS: "64", ncu.REQUESTS: "2"}))
    Path("ncu").write_text(NCU)
    Path("ncu").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    options = ("--shape", 8, "--budget", 0.01, "--threads", 1, "--observe", "Energy,counters", "--json")
    status, out, err = gemmlab("bench", "mine.py", *options)
    (found,) = json.loads(out)
    assert (status, found["unobserved"], found["sectors_per_request"]) == (0, "", 32)
    assert found["watts"] == pytest.approx(50, rel=0.2)
    assert found["joules"] * found["gflops_per_joule"] == pytest.approx(2 * 8**3 / 1e9)
    assert found["sustained_gflops"] == pytest.approx(found["watts"] * found["gflops_per_joule"])
    assert Path(found["profile"]).read_text() == "report\n" and found["profile"] in err
    assert Path("asked").read_text().startswith("C --clock-control none --profile-from-start off ")
    assert Path("profiled").read_text() == "1\n"
    assert "Joules a call" in err and "Sectors/request" in err


def test_a_row_that_cannot_be_observed_keeps_its_time():
    answers = {"energy": (None, ("error", "it crashed")), "counters": (Unavailable("no ncu"), None)}
    worker, measured = SimpleNamespace(ask=lambda step, *_: answers[step]), row(1.0)
    case = Case(SimpleNamespace(problem=SimpleNamespace(shape=(8,))), Variant("a", {}, {}))
    add_observations(worker, list(answers), case, measured, Path("a.log"))
    assert (measured.status, measured.samples, measured.energy) == ("ok", [1.0], None)
    assert measured.unobserved == {"energy": "it crashed (log: a.log)", "counters": "no ncu"}


def test_launches_are_added_and_weighted_by_time():
    memory, tensor = ncu.PERCENTAGES["memory_percent"], ncu.PERCENTAGES["tensor_percent"]
    found = ncu.counters(
        answer(
            {
                ncu.DURATION: "1,000",
                memory: "80.00",
                ncu.SECTORS: "320",
                ncu.REQUESTS: "10",
                ncu.CONFLICTS: "1,200",
            },
            {ncu.DURATION: "3,000", memory: "20.00", ncu.SECTORS: "120", ncu.REQUESTS: "30", tensor: "n/a"},
        )
    )
    expected = {"launches": 2, "memory_percent": 35, "sectors_per_request": 11, "bank_conflicts": 1200}
    assert found.items() >= expected.items() and "tensor_percent" not in found
    assert "sectors_per_request" not in ncu.counters(answer({ncu.DURATION: "5"}))


@pytest.mark.parametrize(
    ("status", "output", "reason"),
    [
        (1, "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access", "keeps them from"),
        (1, "==PROF== Connected\n==ERROR== The application returned an error code (1).", "an error code"),
        (9, "", "status 9"),
        (0, "==WARNING== No kernels were profiled.", "no launch"),
    ],
)
def test_a_failure_of_ncu_is_explained(status, output, reason):
    with pytest.raises(Unavailable, match=reason):
        ncu.check(status, output, "log")
        ncu.counters(output)


def test_a_missing_ncu_is_explained(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Unavailable, match="not on the PATH"):
        ncu.command(Path("report"), Path("output"))


def test_rapl_adds_the_packages_and_survives_a_wrap(tmp_path, monkeypatch):
    def show(*microjoules):
        zones = {"0": "package-0", "1": "package-1", "0:0": "core", "2": "psys"}
        for (zone, name), count in zip(zones.items(), microjoules, strict=True):
            (folder := tmp_path / f"intel-rapl:{zone}").mkdir(exist_ok=True)
            for file, text in {"name": name, "energy_uj": count, "max_energy_range_uj": 10**7}.items():
                (folder / file).write_text(f"{text}\n")

    monkeypatch.setattr(rapl, "ZONES", tmp_path)
    with pytest.raises(Unavailable, match="no RAPL"):
        rapl.PackageMeter()
    show(9 * 10**6, 0, 0, 0)
    meter = rapl.PackageMeter()
    show(10**6, 5 * 10**5, 77, 99)
    assert meter() == 2.5
    (tmp_path / "intel-rapl:1/energy_uj").unlink()
    with pytest.raises(Unavailable, match="cannot read"):
        rapl.PackageMeter()


def test_power_is_taken_between_two_steps_of_nvml_s_counter(monkeypatch):
    clock = SimpleNamespace(now=0.03, perf_counter=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    library = SimpleNamespace(NVMLError=KeyError, nvmlDeviceGetHandleByPciBusId=str)
    monkeypatch.setitem(sys.modules, "pynvml", library)
    spec = importlib.util.find_spec("gemmlab.runtimes.cuda.nvml")
    spec.loader.exec_module(nvml := importlib.util.module_from_spec(spec))
    with pytest.raises(Unavailable, match="no energy counter"):
        nvml.energy_meter("bus")

    monkeypatch.setattr(energy, "time", clock)
    monkeypatch.setattr(energy, "WINDOW_SECONDS", 0.25)  # two and a half steps
    library.nvmlDeviceGetTotalEnergyConsumption = lambda handle: 70_000 * int(clock.now * 10)  # mJ, at 700 W
    assert energy._watts(nvml.energy_meter("bus")) == pytest.approx(700, rel=0.01)
    with pytest.raises(Unavailable, match="stands still"):
        energy._watts(lambda: 5.0)


def test_the_report_has_a_table_of_each(tmp_path, monkeypatch):
    monkeypatch.setattr("gemmlab.report.pictures.charts", lambda experiment: [])
    observed = row(1.0, energy=Energy(watts=100, seconds=2), counters=Counters({"launches": 3}, ""))
    stored = run(record("a", observed), record("b", row(1.0, unobserved={"energy": "no <RAPL>"})))
    page = build_report([stored], tmp_path, Style()).read_text()
    assert "| a | 200 | 100.0 | 0.0200 | 2.00 |" in (tmp_path / "tables/test+energy.md").read_text()
    assert "a & 3 & -- &" in (tmp_path / "tables/test+counters.tex").read_text()
    assert "<h3>Energy</h3>" in page and "Not observed for b: energy: no &lt;RAPL&gt;" in page


@pytest.mark.thorough
def test_the_experiment_that_the_docs_show(tmp_path):
    """Whatever this machine can observe, each row keeps its time, and has each figure or the reason for none."""
    (tmp_path / "config").mkdir()
    config = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/observing.md").read_text(), re.S)[1]
    (tmp_path / "config/config.yaml").write_text(f"{config}budget: 0.05\nroofs: false\nmachine: here\n")
    subprocess.run([sys.executable, "-m", "gemmlab", "run"], cwd=tmp_path, check=True)
    with (tmp_path / "results/here/results.csv").open() as file:
        rows = [each for each in csv.DictReader(file) if each["status"] != "skipped"]
    assert "cpu_numpy" in [each["kernel"] for each in rows]
    for each in rows:
        assert float(each["seconds"]) > 0
        assert bool(each["joules"]) != ("energy" in each["unobserved"])
        assert each["device"] == "cpu" or bool(each["launches"]) != ("counters" in each["unobserved"])
