"""Lists of `dtype`, `transpose` and `values` are axes, and winners are chosen over all problems."""

import re
from pathlib import Path

import msgspec
import pytest

import gemmlab
from gemmlab.model.style import Style
from gemmlab.records.table import results_table
from gemmlab.report.build import build_report
from gemmlab.report.compare import compare
from gemmlab.report.experiment import collect
from gemmlab.report.pictures import draw_figures
from gemmlab.report.tables import tabulate
from gemmlab.report.terminal import print_summary
from gemmlab.study.config.model import resolve
from gemmlab.study.config.schema import validate
from report.synthetic import experiment, kernel, run


def of_values(rates, shapes=(256,)):
    """`rates` has gpu_mine's on each kind of values, where gpu_base has 100."""
    parts = []
    for values, rate in rates.items():
        kernels = [kernel("gpu_base", 100), kernel("gpu_mine", rate)]
        info, records = experiment("e", kernels, shapes, baseline="gpu_base", rounds=5, noise=1e-6)
        for row in (row for record in records for row in record.measurements):
            row.values = values
        parts.append((msgspec.structs.replace(info, values=values), records))
    return run(*parts)


def test_a_table_and_a_figure_have_the_ratio_on_each_kind():
    measured = of_values({"uniform": 400, "wide": 25, "sparse": 800})
    table = tabulate(*collect({"box": measured}, Style()))
    assert table.header == ["Kernel", "uniform", "wide", "sparse", "Mean ratio", "Worst ratio"]
    assert table.rows[1] == ["gpu_mine", "400.0", "25.00", "800.0", "2.00×", "0.25×"]
    ((name, figure),) = draw_figures([measured], Style()).items()
    (ax,) = figure.axes
    assert (name, [label.get_text() for label in ax.get_xticklabels()]) == ("e-kinds", table.header[1:4])
    (line,) = (line for line in ax.lines if line.get_label() == "gpu_mine")
    assert list(line.get_ydata()) == pytest.approx([4, 0.25, 8], rel=0.01)


def test_with_several_shapes_each_kind_has_figures_of_its_own(tmp_path):
    measured = of_values({"uniform": 400, "wide": 25}, (64, 128))
    page = build_report([measured], tmp_path, Style(formats=("svg",))).read_text()
    names = {path.stem for path in (tmp_path / "figures").glob("*.svg")}
    assert names >= {"e-kinds", "e+uniform-throughput", "e+wide-throughput"}
    assert re.findall(r"<option[^>]*>(wide.*?)<", page) == ["wide, 64×64×64", "wide, 128×128×128"]


def test_compare_names_the_kind_that_changed():
    old, new = (of_values({"uniform": 400, "wide": rate}) for rate in (400, 25))
    (slower,) = (change for change in compare(old, new, 0.05).changes if change.verdict == "slower")
    assert slower.name == "gpu_mine 256x256x256 in float32 matmul (wide values)"


def test_the_fastest_is_the_winner_over_all_shapes(tmp_path, capsys):
    kernels = [
        kernel("gpu_sprinter", lambda shape, _: 900 if shape[0] == 4096 else 10),
        kernel("gpu_choosy", lambda shape, _: 5000 if shape[0] == 4096 else "skipped"),
        kernel("gpu_steady", 200),
    ]
    measured = run(experiment("e", kernels, [64, 256, 4096], baseline="gpu_sprinter", noise=1e-4))
    print_summary(results_table(measured), Path())
    assert "gpu_steady 200 GFLOP/s 3 problems" in " ".join(capsys.readouterr().out.split())
    page = build_report([measured], tmp_path, Style(formats=("svg",))).read_text()
    cells = " ".join(re.sub("<.*?>", " ", re.search(r'(?s)id="fastest".*?</table>', page)[0]).split())
    assert "gpu_steady 200 GFLOP/s 4.46× gpu_sprinter float32 matmul, geometric mean of 3" in cells


def test_bench_gives_a_row_for_each_combination_with_its_own_baseline():
    lists = {
        "dtype": ["f32", "int32", "float32"],
        "transpose": ["none", "b"],
        "values": ["uniform", "sparse"],
    }
    rows = gemmlab.bench("cpu_numpy", 24, budget=0.01, **lists)
    assert len(rows) == len(rows.drop_duplicates(list(lists))) == 8
    assert (rows.speedup == 1).all()


def test_each_combination_is_checked_before_anything_runs():
    given = {
        "experiments": {
            "e": {"kernels": "cpu_naive", "operation": "add", "shapes": 8, "transpose": "none, b"}
        }
    }
    with pytest.raises(gemmlab.UserError, match="add has no transposed operands"):
        resolve(validate(given))
