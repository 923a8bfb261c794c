"""A made-up study on two machines, and a paper's files from the YAML that an author would write."""

import functools

import yaml

from gemmlab.paper.build import write_paper
from gemmlab.paper.rows import gather
from gemmlab.records.format import Slowdown
from gemmlab.study.config.model import paper_of, style_of
from gemmlab.study.config.schema import validate
from report.synthetic import experiment, kernel, run

SIZES = [128, 256, 1024]


def on(machine, factor):
    """cpu_ours has `factor` times 50, 100 and 400 GFLOP/s for each TILE of 8, and cpu_blas always 100."""
    clean = [
        kernel("cpu_ours", lambda shape, own: factor * shape[0] / 2.56 * own["TILE"] / 8, params={"TILE": 8}),
        kernel("cpu_blas", 100),
    ]
    troubled = [
        kernel("cpu_blas", 100),
        kernel("cpu_wrong", lambda shape, _: "wrong" if shape[0] == 256 else 150),
        kernel("gpu_absent", "skipped"),
        kernel("gpu_loose", 300, factors="tf32"),
        *(kernel(name, rate) for name, rate in {"cpu_noisy": 40, "cpu_slow": 60, "cpu_picky": 80}.items()),
    ]
    common = {"baseline": "cpu_blas", "rounds": 5, "noise": 0.002}
    measured = run(
        experiment("sizes", clean, SIZES, sweep={"TILE": [8, 16]}, **common),
        experiment("troubled", troubled, SIZES, doubtful=["cpu_noisy"], **common),
        experiment("alone", clean[1:], SIZES[:1]),
        machine=machine,
        roofs=[],
    )
    for record in measured.records:
        for row in record.measurements:
            row.caveats = {"range": "it overflows"} if record.kernel.name == "cpu_picky" else {}
            row.slow_on = {"wide": Slowdown(24, row.shape)} if record.kernel.name == "cpu_slow" else {}
    return measured


RUNS = [on("desk", 1), on("node", 2)]


@functools.cache
def rows():
    return gather(RUNS)


def section(text, **figures):
    given = validate({"paper": yaml.safe_load(text), "figures": {"width": 3.4, "formats": "pdf"} | figures})
    return paper_of(given), style_of(given)


def write(folder, text, runs=RUNS, **figures):
    """The claims that do not hold."""
    return write_paper(*section(text, **figures), runs, folder)
