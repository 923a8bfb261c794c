import json

import pytest

from gemmlab.paper.numbers import evaluate
from paper.study import RUNS, section, write
from report.synthetic import experiment, kernel, run
from report.test_tables import needs_latex, typeset

OURS = 'experiment: sizes, where: kernel == "cpu_ours" and machine == "desk" and TILE == 8'


def result(fields, runs=RUNS):
    (only,) = evaluate(section(f"numbers: {{It: {{{fields}}}}}")[0], runs)
    return only


@pytest.mark.parametrize(
    ("reduce", "value"), {"geomean": 2 ** (1 / 3), "median": 1, "min": 0.5, "max": 4, "sum": 5.5}.items()
)
def test_a_reduced_speedup_lies_in_an_interval_that_has_the_true_one(reduce, value):
    found = result(f"{OURS}, value: speedup, reduce: {reduce}")
    assert (
        0.98 * value
        < found.low
        < min(found.value, value)
        <= max(found.value, value)
        < found.high
        < 1.02 * value
    )


@pytest.mark.parametrize(("noise", "digits"), [(0.0001, 4), (0.02, 3), (0.2, 2)])
def test_a_wider_interval_leaves_fewer_digits(noise, digits):
    measured = run(experiment("e", [kernel("cpu_a", 1.9876)], rounds=5, noise=noise))
    assert len(result("value: gflops", [measured]).text.replace(".", "")) == digits


@pytest.mark.parametrize(
    ("rate", "bound", "verdict", "text"),
    [
        (29.96, "at_least: 0.3", "fails", "0.2996"),
        (30.04, "at_least: 0.3", "holds", "0.30"),
        (30.49, "at_least: 0.304", "holds", "0.305"),
        (100.4, "at_most: 1", "fails", "1.004"),
    ],
)
def test_a_claim_is_judged_unrounded_and_its_text_agrees(rate, bound, verdict, text):
    measured = run(experiment("e", [kernel("cpu_a", rate), kernel("cpu_b", 100)], baseline="cpu_b", noise=0))
    found = result(f'where: kernel == "cpu_a", value: speedup, {bound}', [measured])
    assert (found.verdict, found.text, found.value) == (verdict, text, pytest.approx(rate / 100))


@pytest.mark.parametrize(
    ("where", "verdict", "reason"),
    [
        ('kernel == "cpu_wrong"', "fails", "Wrong: cpu_wrong at 256×256×256."),
        ('kernel == "cpu_wrong" and speedup > 1', "fails", "Wrong"),
        ('kernel != "cpu_wrong"', "not tested", "Skipped: gpu_absent."),
        ('kernel == "cpu_blas" and speedup > 9', "not tested", "No row meets"),
        ('machine == "elsewhere"', "not tested", "unknown machine 'elsewhere'"),
    ],
)
def test_a_claim_without_every_row_does_not_hold(where, verdict, reason):
    found = result(f"experiment: troubled, where: {where}, value: speedup, reduce: max, at_least: 0.1")
    assert (found.verdict, found.value) == (verdict, None) and reason in str(found)


@pytest.mark.parametrize(("status", "verdict"), [("wrong", "fails"), ("skipped", "not tested")])
def test_a_speedup_needs_its_baseline(status, verdict):
    measured = run(experiment("e", [kernel("cpu_a"), kernel("cpu_b", status)], baseline="cpu_b"))
    assert result('where: kernel == "cpu_a", value: speedup, at_least: 0', [measured]).verdict == verdict


def test_a_row_that_lacks_a_param_does_not_meet_a_condition_on_it():
    found = result("experiment: sizes, where: TILE >= 16, value: speedup, reduce: min")
    assert set(found.rows["kernel"]) == {"cpu_ours"}


@needs_latex
def test_the_macros_typeset_and_only_claims_fail(tmp_path):
    failed = write(
        tmp_path,
        f"""numbers:
          Best: {{{OURS}, value: speedup, reduce: max, at_least: 3}}
          Bold: {{{OURS}, value: speedup, reduce: max, at_least: 5}}
          size: {{{OURS}, value: n, reduce: max}}
          Absent: {{where: kernel == "gpu_absent", value: gflops, reduce: max}}
        """,
    )
    assert list(map(str, failed)) == ["Bold fails. It is 4.01, and should be at least 5."]
    four = pytest.approx(4, rel=0.01)
    values = json.loads((tmp_path / "paper/numbers.json").read_text())
    assert values == {"Best": four, "Bold": four, "size": 1024, "Absent": None}
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\input{paper/numbers}\begin{document}[\Best;\size;\Absent]\end{document}"
    )
    assert "[4.01;1,024;??]" in "".join(typeset(tmp_path / "t.tex").split())


@pytest.mark.parametrize(("name", "is_doubtful"), [("cpu_noisy", True), ("cpu_slow", False)])
def test_a_claim_says_whether_its_times_are_doubtful(name, is_doubtful):
    found = result(
        f'experiment: troubled, where: kernel == "{name}", value: gflops, reduce: min, at_least: 1'
    )
    assert found.verdict == "holds" and str(found).endswith("a doubtful time.") == is_doubtful
