"""Each is found from the plan and the stored runs, with nothing measured."""

import functools

import pytest
import yaml

from gemmlab.errors import UserError
from gemmlab.paper.build import check_paper
from gemmlab.paper.runs import stored_runs
from gemmlab.pipeline.plan import Plan
from gemmlab.study.config.model import resolve
from gemmlab.study.config.schema import validate
from gemmlab.study.plan import survey_for
from gemmlab.study.planned import planned_run
from paper.study import RUNS, section

EXPERIMENTS = """
sizes: {kernels: [cpu_naive], baseline: cpu_numpy, shapes: [32, 64], sweep: {threads: [1]}}
tuned: {kernels: [omp_tiled], shapes: [64], sweep: {TILE: [8, 16, 32]}, search: 2, observe: energy}
"""
HERE = 'experiment: sizes, where: machine == "here"'
PLOT = f"{HERE}, x: n, y: gflops, hue: kernel"
NUMBER = "value: gflops, reduce: max"

MISTAKES = {
    "plots: {p: {experiment: size, x: n, y: gflops}}": "plots.p.experiment: unknown experiment 'size'.",
    f"plots: {{p: {{{HERE}, x: n, y: gflop}}}}": "p.y: unknown column or param 'gflop'. Did you mean 'gflops'?",
    "plots: {p: {experiment: tuned, x: tile, y: gflops}}": "p.x: unknown column or param 'tile'. Did you mean 'TILE'?",
    f"plots: {{p: {{{HERE}, x: n, y: gflops}}}}": "They differ in kernel (cpu_naive and cpu_numpy). Choose one",
    f"plots: {{p: {{{HERE}, x: n, y: kernel}}}}": "p.y: kernel is text",
    f"plots: {{p: {{{PLOT}, palette: Set9}}}}": "p.palette: 'Set9' is no palette or colour",
    f"plots: {{p: {{{PLOT}, palette: [red, bleu]}}}}": "p.palette: 'bleu' is no colour",
    f"plots: {{p: {{{PLOT}, palette: red}}}}": "`hue` has 2 values, but it has colours for 1",
    f"plots: {{p: {{{PLOT}, palette: {{cpu_naiv: red}}}}}}": "'cpu_naiv' is no value of kernel. Did you mean",
    f"plots: {{p: {{{PLOT}, order: [cpu_naiv]}}}}": "p.order: 'cpu_naiv' is no value of kernel or n",
    f"plots: {{p: {{{PLOT}, kind: bar, xscale: log}}}}": "p.xscale: n is shown as names",
    f"plots: {{p: {{{HERE}, x: n, y: kernel, kind: heatmap}}}}": "takes one column as its `hue`",
    f"plots: {{p: {{{PLOT}, row: n, height: 1}}}}": "p.height: the plot needs",
    f"plots: {{p: {{{PLOT}, kind: pie}}}}": "p.kind: unknown value 'pie'",
    "tables: {t: {experiment: sizes, rows: kernel, columns: n, value: speedup, where: TILE == 8}}": (
        "tables.t: 2 rows give one value, and are never averaged unasked. They differ in machine (desk and node)."
    ),
    "tables: {t: {experiment: tuned, value: speedup}}": "t.value: there is no speedup, as tuned has no `baseline`",
    f"tables: {{t: {{{HERE}, value: joules, reduce: max}}}}": "Give the experiment `observe: [energy]`",
    f"tables: {{t: {{{HERE}, rows: n, columns: n, {NUMBER}}}}}": "n is named twice",
    f"tables: {{t: {{{HERE}, summary_rows: max, {NUMBER}}}}}": "t.summary_rows: there are no `rows`",
    "tables: {t: {value: {Mine: {value: gflop}}}}": "t.value.Mine.value: unknown column",
    f"{{tables: {{numbers: {{{NUMBER}}}}}, numbers: {{A: {{{NUMBER}}}}}}}": "numbers.tex is taken",
    f"numbers: {{A: {{{NUMBER}, where: kernel != 'cpu_niave'}}}}": "Did you mean 'cpu_naive'?",
    f"""numbers: {{A: {{{NUMBER}, where: "machine in ['here', 'nod']"}}}}""": "unknown machine 'nod'.",
    f"numbers: {{A: {{{NUMBER}, where: kernel == cpu_naive}}}}": 'Put text in quotes: "cpu_naive".',
    f"numbers: {{A: {{{NUMBER}, where: kernel == 'cpu_naive' or 'cpu_numpy'}}}}": "compares nothing",
    f"numbers: {{A: {{{NUMBER}, where: kernel = 'cpu_naive'}}}}": "A.where: 'kernel = 'cpu_naive'' is no expression",
    f"numbers: {{A: {{{NUMBER}, where: shape == 64}}}}": 'Put it in quotes: "64".',
    f"numbers: {{A: {{{NUMBER}, {HERE} and n == 48}}}}": "A.where: no row meets n == 48, as n is 32 or 64",
    f"numbers: {{A: {{{NUMBER}, {HERE} and n == 48 and speedup > 1}}}}": "no row meets n == 48",
    f"numbers: {{A: {{value: gflops, {HERE} and n == 32}}}}": "numbers.A: 2 rows give one value",
    f"numbers: {{A: {{{NUMBER}, at_least: 2, at_most: 1}}}}": "no value is at least 2 and at most 1",
    f"numbers: {{ours_over_blas2: {{{NUMBER}}}}}": "only the letters A to Z and a to z, as in OursOverBlas",
    **{
        f"numbers: {{{name}: {{{NUMBER}}}}}": "LaTeX keeps the name"
        for name in ("max", "Large", "Delta", "endless")
    },
    "plots: {p: {experiment: troubled, x: n, y: gflops, hue: kernel, col: machine}}": (
        "plots.p: cpu_wrong is `wrong` in the run of desk"
    ),
    f"tables: {{t: {{experiment: troubled, {NUMBER}}}}}": "tables.t: cpu_wrong is `wrong`",
    f"numbers: {{A: {{experiment: troubled, {NUMBER}}}}}": "numbers.A: cpu_wrong is `wrong`",
    "runs: [results/nowhere]": "paper.runs: results/nowhere is not a finished run",
}


@functools.cache
def planned(is_on_a_cluster):
    config = resolve(
        validate({"machine": "here", "devices": "cpu", "experiments": yaml.safe_load(EXPERIMENTS)})
    )
    host = None if is_on_a_cluster else survey_for(config)
    plan = Plan(config, host, "")
    return planned_run(plan.manifest, plan.jobs.values(), host)


def check(text, is_on_a_cluster=False):
    paper, style = section(text)
    check_paper(paper, style, planned(is_on_a_cluster), [*RUNS, *stored_runs(paper, [])])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_says_what_to_write(text):
    with pytest.raises(UserError) as refusal:
        check(text)
    assert str(refusal.value).startswith("paper.") and MISTAKES[text] in str(refusal.value)


@pytest.mark.parametrize("is_on_a_cluster", [False, True])
def test_what_only_the_measurement_will_decide_is_no_mistake(is_on_a_cluster):
    check(
        f"""numbers:
          Winner: {{experiment: tuned, value: joules, where: TILE == 8 and threads >= 1}}
          Fast: {{{HERE} and speedup > 2, value: gflops}}
          Right: {{experiment: troubled, where: status == "ok", {NUMBER}}}
          Lucky: {{experiment: tuned, where: trial == 2, value: gflops}}""",
        is_on_a_cluster,
    )
