"""A kernel of lower precision is never passed off as a winner, and different problems are never pooled."""

from pathlib import Path

from gemmlab.model.style import Style
from gemmlab.records.table import results_table
from gemmlab.report.compare import compare
from gemmlab.report.experiment import collect, name_machines
from gemmlab.report.markup import latex, markdown
from gemmlab.report.methods import methods
from gemmlab.report.tables import tabulate
from gemmlab.report.terminal import print_comparison, print_rows, print_summary
from report.synthetic import experiment, kernel, narrow_run, run

KERNELS = [kernel("gpu_short", 4e5, factors="tf32", params={"P": 1}), kernel("gpu_full", 5e4)]
MIXED = run(experiment("one", KERNELS, baseline="gpu_short", sweep={"P": [1, 2]}, noise=0, rounds=2))


def is_always_labelled(text):
    return "gpu_short" in text and "gpu_short" not in text.replace("gpu_short (tf32 factors)", "")


def test_the_terminal_labels_it_and_names_the_fastest_at_full_precision(capsys):
    print_rows(results_table(MIXED), "gpu_short")
    print_summary(results_table(MIXED), Path())
    print_comparison(compare(MIXED, MIXED, 0.05))
    out = " ".join(capsys.readouterr().out.split())
    assert is_always_labelled(out) and "Best verified point" in out
    assert "400 TFLOP/s 256x256x256 gpu_full, at full precision 50.00 TFLOP/s" in out
    assert "Passed: 3 ok (2 at lower precision)" in out


def test_tables_label_it():
    table = tabulate(*collect({"box": MIXED}, Style()))
    assert is_always_labelled(markdown(table)) and is_always_labelled(latex(table, 7).replace("\\_", "_"))


def test_the_methods_give_each_precision_its_limit():
    text = methods(narrow_run())
    for said in (
        "float32 matmul and bfloat16 matmul (B transposed)",
        "floating-point product had to lie within 32 u",
        "tf32 factors, as declared by gpu_cublas_tf32, every element had to lie within 32,800 u",
        "rounded once",
        "terms cancel",
    ):
        assert said in text


def test_lowering_the_precision_is_no_gain():
    old = run(experiment("one", [kernel("gpu_short", 100), KERNELS[1]], rounds=5))
    comparison = compare(old, run(experiment("one", KERNELS, rounds=5)), 0.05)
    assert [change.verdict for change in comparison.changes] == ["appeared", "unchanged", "vanished"]
    assert "declared precision of gpu_short has changed" in comparison.warnings[0]


def test_another_transposition_is_another_problem():
    shared = experiment("shared", KERNELS[1:])
    runs = [run(shared, experiment("one", KERNELS[1:], transpose=each)) for each in ("none", "b")]
    assert [(change.name, change.verdict) for change in compare(*runs, 0.05).changes[1:]] == [
        ("gpu_full 256x256x256 in float32 matmul (B transposed)", "appeared"),
        ("gpu_full 256x256x256 in float32 matmul", "vanished"),
    ]
    assert [each.stem for each in collect(name_machines(runs, Style()), Style())] == [
        "shared",
        "one",
        "one+2",
    ]
