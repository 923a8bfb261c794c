import io

import matplotlib as mpl
import pandas as pd
import pypdf
import pytest

from gemmlab.errors import UserError
from gemmlab.paper.plots.drawing import draw_plots
from gemmlab.paper.rows import gather
from gemmlab.report.figures.theme import themed
from paper.study import rows, section, write
from report.synthetic import HOSTILE, hostile_run
from report.test_figures import layout_faults, texts

TROUBLED = {
    "line": "x: n, y: speedup, hue: kernel, col: machine",
    "scatter": "kind: scatter, x: gflops, y: error, hue: kernel, style: machine",
    "bar": "kind: bar, x: n, y: gflops, hue: kernel, row: machine",
    "lying": "kind: bar, x: speedup, y: kernel, hue: machine, reduce: geomean",
    "heatmap": "kind: heatmap, x: n, y: kernel, hue: gflops, row: machine, palette: mako",
}


@pytest.fixture(autouse=True)
def theme():
    with themed(None):
        yield


def draw(fields, table=None, **figures):
    paper, style = section(f"plots: {{it: {{{fields}}}}}", **figures)
    ((_, figure, data),) = draw_plots(paper.plots, rows() if table is None else table, style)
    return figure, data


def words(figure):
    return " ".join(" ".join(text.get_text() for text in texts(figure)).split())


def points(ax, kernel):
    (line,) = (line for line in ax.lines if line.get_label() == kernel)
    return line


def test_a_plot_has_its_exact_size_and_the_same_bytes_again(tmp_path):
    plot = "{experiment: sizes, x: n, y: gflops, hue: kernel, col: machine, where: TILE != 8, height: 2, width: single}"
    for folder in "ab":
        write(tmp_path / folder, f"plots: {{speed: {plot}}}", formats="pdf, svg")
    first, second = (
        {path.name: path.read_bytes() for path in tmp_path.glob(f"{each}/paper/s*")} for each in "ab"
    )
    assert first == second and set(first) == {"speed.pdf", "speed.svg", "speed.csv"}
    (page,) = pypdf.PdfReader(io.BytesIO(first["speed.pdf"])).pages
    assert list(page.mediabox) == pytest.approx([0, 0, 3.3 * 72, 2 * 72])
    data = pd.read_csv(io.BytesIO(first["speed.csv"])).query("machine == 'node' and kernel == 'cpu_ours'")
    assert list(data["gflops"]) == pytest.approx([200, 400, 1600], rel=0.01)
    assert (data["gflops_low"] < data["gflops"]).all() and (data["gflops"] < data["gflops_high"]).all()


def test_the_author_chooses_names_order_colours_scales_and_labels():
    figure, data = draw(
        "experiment: sizes, x: n, y: speedup, hue: kernel, col: machine, where: TILE != 8, height: 2, xscale: linear, "
        "yscale: log, xlabel: Size, order: [node, BLAS], palette: {cpu_ours: '#0072b2'}",
        names={"cpu_ours": "Ours", "cpu_blas": "BLAS", "node": "A100"},
    )
    assert not list(layout_faults(figure))
    assert [ax.get_title("left") for ax in figure.axes] == ["A100", "desk"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["BLAS", "Ours"]
    ax = figure.axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")
    assert "Size" in words(figure) and "Speedup over BLAS" in words(figure)
    assert points(ax, "cpu_ours").get_color() == "#0072b2" != points(ax, "cpu_blas").get_color()
    ours = data.query("machine == 'node' and kernel == 'cpu_ours'")
    assert points(ax, "cpu_ours").get_xydata().tolist() == ours[["n", "speedup"]].to_numpy().tolist()
    intervals = [list(segment[:, 1]) for segment in ax.collections[-1].get_segments()]
    assert intervals[-3:] == ours[["speedup_low", "speedup_high"]].to_numpy().tolist()


@pytest.mark.parametrize("kind", TROUBLED)
def test_every_kind_fits_a_column_and_tells_of_every_trouble(kind):
    figure, data = draw(f"experiment: troubled, height: 4, {TROUBLED[kind]}")
    assert not list(layout_faults(figure)) and list(figure.get_size_inches()) == [3.4, 4]
    text = words(figure)
    for said in ("cpu_slow‡", "wide (24×)", "cpu_picky§", "(range)", "doubtful time", "(tf32 factors)"):
        assert said in text
    assert "Wrong: cpu_wrong at 256×256×256" in text and "Skipped: gpu_absent" in text
    assert "skipped" in set(data["status"])


def test_no_line_leads_across_a_wrong_result_and_marks_need_no_legend():
    where = 'kernel in ["cpu_wrong", "gpu_loose", "cpu_picky"] and machine == "desk"'
    figure, _ = draw(f"experiment: troubled, x: n, y: gflops, where: '{where}', hue: kernel")
    colour = points(figure.axes[0], "cpu_wrong").get_color()
    joined = [line for line in figure.axes[0].lines if line.get_ls() != "None" and line.get_color() == colour]
    assert [list(line.get_xdata()) for line in joined] == [[pytest.approx(128)], [pytest.approx(1024)]]

    figure, data = draw(f"experiment: troubled, x: n, y: gflops, where: '{where}', reduce: max")
    assert "GFLOP/s, highest§" in words(figure) and "lower precision: gpu_loose" in words(figure)
    assert list(data["verified"]) == [3, 2, 3] and "Some values lack" in words(figure)


def test_a_kernel_without_the_param_is_a_level_line_and_keeps_its_look_in_every_plot():
    paper, style = section(
        """plots:
          tiles: {experiment: sizes, x: TILE, y: gflops, hue: kernel, style: machine, where: n == 256}
          bars: {experiment: troubled, kind: bar, x: kernel, y: gflops, hue: kernel, reduce: max, order: cpu_slow}"""
    )
    (_, tiles, _), (_, bars, data) = draw_plots(paper.plots, rows(), style)
    levels = [line for line in tiles.axes[0].lines if list(line.get_xdata()) == [0, 1]]
    assert [line.get_ydata()[0] for line in levels] == pytest.approx([100, 100], rel=0.01)
    assert [text.get_text() for text in tiles.legends[0].get_texts()] == [
        "cpu_ours",
        "cpu_blas",
        "desk",
        "node",
    ]
    assert list(data["kernel"][:2]) == ["cpu_slow", "cpu_blas"]
    assert mpl.colors.same_color(bars.axes[0].patches[1].get_facecolor(), levels[0].get_color())


@pytest.mark.parametrize(("scale", "base"), [("", 0), ("yscale: log,", 1)])
def test_bars_start_at_zero_or_on_a_log_scale_at_the_baseline(scale, base):
    figure, data = draw(
        f"experiment: sizes, kind: bar, x: n, y: speedup, {scale} where: TILE == 8, reduce: min"
    )
    ends = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in figure.axes[0].patches]
    assert ends == [(base, pytest.approx(value)) for value in data["speedup"]]


def test_users_text_stays_text():
    fields = "experiment: swept, x: Q, y: gflops, hue: kernel, col: machine, style: P, ylabel: '$x^$ \\oops'"
    figure, _ = draw(fields, gather([hostile_run()]))
    assert not list(layout_faults(figure))
    assert "".join(HOSTILE.split()) in words(figure).replace(" ", "") and "$x^$ \\oops" in words(figure)


def test_text_that_leaves_no_room_is_refused():
    with pytest.raises(UserError, match="width: its text leaves the panels no room"):
        draw(f"experiment: alone, x: n, y: gflops, hue: machine, width: 2, ylabel: {'word ' * 99}")


def test_the_height_that_a_refusal_names_is_enough():
    fields = f"experiment: troubled, {TROUBLED['lying']}"
    with pytest.raises(UserError, match=r"^paper\.plots\.it\.height: the plot needs") as refusal:
        draw(f"{fields}, height: 1.5")
    figure, _ = draw(f"{fields}, height: {refusal.value.message.split()[3]}")
    assert not list(layout_faults(figure))
