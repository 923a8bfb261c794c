import re

import pytest
from markdown_it import MarkdownIt

from gemmlab.paper.tables import tabulate
from gemmlab.report import markup
from paper.study import rows, section, write
from report.synthetic import HOSTILE, hostile_run
from report.test_tables import needs_latex, typeset


def table(fields, **figures):
    paper, style = section(f"tables: {{it: {{{fields}}}}}", **figures)
    return tabulate(paper.tables["it"], rows(), style)


def numbers(cells):
    return pytest.approx([float(cell.rstrip("×").replace(",", "")) for cell in cells], rel=0.02)


def test_machines_span_their_sizes_and_each_has_its_own_summary():
    found = table(
        "experiment: sizes, rows: kernel, columns: [machine, n], value: speedup, where: TILE != 16, "
        "summary_columns: geomean, order: [node, cpu_blas]",
        names={"cpu_ours": "Ours", "cpu_blas": "BLAS"},
    )
    assert found.spans == [["", *["node"] * 4, *["desk"] * 4]]
    assert found.header == ["Kernel", *["n = 128", "256", "1024", "Geometric mean"] * 2]
    assert [row[0] for row in found.rows] == ["BLAS", "Ours"]
    assert numbers(found.rows[1][1:]) == [1, 2, 8, 2.52, 0.5, 1, 4, 1.26]
    assert found.notes == "Speedup over BLAS."


def test_values_of_several_experiments_stand_side_by_side():
    found = table(
        """rows: n, where: machine == "desk", summary_rows: [min, max], value: {
          Tuned: {experiment: sizes, where: kernel == "cpu_ours", value: gflops, reduce: max},
          Loose: {experiment: troubled, where: kernel == "gpu_loose", value: speedup},
          Alone: {experiment: alone, value: tflops}}"""
    )
    assert found.header == ["n", "Tuned", "Loose", "Alone"]
    assert numbers(row[1] for row in found.rows + found.summary) == [100, 200, 800, 100, 800]
    assert [row[0] for row in found.summary] == ["Lowest", "Highest"]
    assert found.rows[1][3] == "–" and found.summary[0][3].endswith(" (1 of 3)")
    assert "lower precision: gpu_loose (tf32 factors)" in found.notes


def test_nothing_that_failed_or_is_marked_drops_out():
    found = table(
        'experiment: troubled, where: machine == "desk", rows: kernel, columns: n, value: [gflops, error], '
        "summary_columns: geomean"
    )
    cells = {row[0]: row[1:] for row in found.rows}
    assert found.header[1:3] == ["GFLOP/s", "Error (u |A||B|)"]
    assert cells["cpu_wrong"][2:4] == ["wrong", "wrong"] and cells["cpu_wrong"][6].endswith("(2 of 3)")
    assert set(cells["gpu_absent"][:6]) == {"skipped"} and "gpu_loose (tf32 factors)" in cells
    for name, mark in {"cpu_noisy": "†", "cpu_slow": "‡", "cpu_picky": "§"}.items():
        assert [cell.endswith(mark) for cell in cells[name]] == [True, False] * 4
        assert f"{mark} " in found.notes
    assert "cpu_slow on wide (24×)" in found.notes and "cpu_picky (range)" in found.notes


def test_a_reduced_cell_says_how_many_rows_it_has_and_text_is_shown():
    where = 'experiment: troubled, where: kernel == "cpu_wrong" and machine == "desk"'
    assert table(f"{where}, value: speedup, reduce: median").rows == [["Speedup", "1.50× (2 of 3)"]]
    assert table(f"{where}, columns: n, value: status").rows == [["Status", "ok", "wrong", "ok"]]


@needs_latex
def test_tables_fit_a_column_and_users_text_stays_text(tmp_path):
    fields = "{experiment: swept, rows: [kernel, P], columns: [machine, Q], value: [speedup, microseconds, detail]}"
    write(tmp_path, f"tables: {{hostile: {fields}}}", [hostile_run()])
    html = MarkdownIt("commonmark").enable("table").render((tmp_path / "paper/hostile.md").read_text())
    assert not any(tag in html for tag in ("<img", "<em", "<a ", "<code")) and "onerror=alert(1)&gt;" in html

    write(
        tmp_path,
        """tables:
          wide: {experiment: troubled, rows: kernel, columns: [machine, n], value: [speedup, microseconds]}
          named: {experiment: sizes, rows: [kernel, TILE], columns: [machine, n], value: gflops}""",
        names={"desk": "50% & #1_", "cpu_ours": HOSTILE},
    )
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\textwidth=3.4in\parindent=0pt\begin{document}\small"
        r"\input{paper/named}\newpage\input{paper/wide}\end{document}"
    )
    text = typeset(tmp_path / "t.tex")
    assert r"\multicolumn{3}{c}{node}" in (tmp_path / "paper/named.tex").read_text()
    assert "50% & #1" in text and "onerror=alert(1)" in text


@needs_latex
def test_numbers_line_up_at_their_points_and_symbols_typeset(tmp_path):
    cells = ["7.25†", "1,300", "19.5"]
    found = markup.Table("", 1, ["β ≥ Ω", "Time"], [["x", cell] for cell in cells], "")
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\parindent=0pt\begin{document}"
        + markup.latex(found, 4)
        + r"\end{document}"
    )
    assert "β" in typeset(tmp_path / "t.tex")
    rows = re.findall(r"^x & (.*) \\\\$", (tmp_path / "t.tex").read_text(), re.M)
    shown = [re.sub(r"\\phantom|[{}]", "", row).replace(r"$^\dagger$", "†") for row in rows]
    assert shown == ["7.25†", "1,300.00†", "19.50†"]
