"""A plot of any columns, as lines, points, bars or a heat map."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gemmlab.errors import UserError, under
from gemmlab.model.paper import Plot
from gemmlab.model.style import Style, inches
from gemmlab.paper import labels, palettes
from gemmlab.paper.rows import MEASURED, TIMES, column_of
from gemmlab.paper.selection import is_text, plain, select
from gemmlab.paper.values import REDUCTIONS, cells_of, valued
from gemmlab.records.table import as_csv
from gemmlab.report.figures.bars import bars
from gemmlab.report.figures.canvas import Canvas, Chart, NoRoom, render
from gemmlab.report.figures.heat import heat
from gemmlab.report.figures.lines import Across, lines
from gemmlab.report.figures.looks import DASHES, HATCHES, MARKERS, Look, extended
from gemmlab.report.figures.theme import themed
from gemmlab.report.marks import marked, precision_note
from gemmlab.report.wording import DOUBT, one_line, prose

_KEYS = ("row", "col", "hue", "style", "x", "y")
_LEAST_PANEL_WIDTH = 1.05  # inches
_MOST_PANELS = 64
_MOST_TICKS = 12


def plot_files(
    plots: Mapping[str, Plot], table: pd.DataFrame, style: Style, formats: Sequence[str]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    with themed(style.style):
        for name, figure, data in draw_plots(plots, table, style):
            files |= {f"{name}.{suffix}": render(figure, suffix) for suffix in formats}
            files[f"{name}.csv"] = as_csv(data)
    return files


def draw_plots(
    plots: Mapping[str, Plot], table: pd.DataFrame, style: Style
) -> Iterator[tuple[str, Figure, pd.DataFrame]]:
    """A value of `hue` has the same look in all of them."""
    plotters = {}
    for name, plot in plots.items():
        with under("paper", "plots", name):
            plotters[name] = _Plotter(plot, table, style)
    looks = extended(
        {}, [each.hues for each in plotters.values() if each.plot.hue and each.plot.kind != "heatmap"]
    )
    for name, plotter in plotters.items():
        with under("paper", "plots", name):
            figure = plotter.draw(looks)
        yield name, figure, plotter.data()


class _Plotter:
    """One of the plot's keys gives the value. The others place it, and `cells` has a row for each place."""

    def __init__(self, plot: Plot, table: pd.DataFrame, style: Style) -> None:
        self.plot, self.style = plot, style
        self.names = {
            key: list(names) if isinstance(names := getattr(plot, key), tuple) else [names] for key in _KEYS
        }
        rows = labels.named(select(table, plot, self.names), style)
        is_lying = plot.kind == "bar" and plot.x in MEASURED and plot.y not in MEASURED
        self.value_key = "hue" if plot.kind == "heatmap" else "x" if is_lying else "y"
        if plot.kind == "heatmap" and (len(plot.hue) != 1 or plot.style or plot.xscale or plot.yscale):
            raise UserError(
                "a heat map takes one column as its `hue`, such as gflops, and no `style` or scale."
            )
        (self.value,) = self.names.pop(self.value_key)
        with under(self.value_key):
            self.rows = rows = valued(rows, self.value, plot.reduce)
        self.shown = list(dict.fromkeys(name for names in self.names.values() for name in names))
        with under("order"):
            labels.check_values(plot.order, rows, self.shown, style)
        self.levels = {name: labels.levels(rows, name, style, plot.order) for name in self.shown}
        _, firsts, values = zip(
            *cells_of(rows, list(self.levels.values()), "`col`, `row` or `hue`"), strict=True
        )
        texts = [
            each.digits + each.sign * is_lying + DOUBT * (DOUBT in each.marks) if each.have else each.lack
            for each in values
        ]
        self.cells = rows.loc[list(firsts)].assign(**pd.DataFrame(values, list(firsts)), text=texts)
        self.hues = list(dict.fromkeys(self._label("hue", self._sorted("hue"))))

    @property
    def is_ratio(self) -> bool:
        return str(self.value).startswith("speedup")

    def data(self) -> pd.DataFrame:
        cells, value = self.cells, self.value
        columns = {name: cells[column_of(name)] for name in self.shown} | {value: cells["value"]}
        columns |= {f"{value}_{end}": cells[end] for end in ("low", "high") if value in TIMES}
        columns |= {"status": cells["lack"].replace("", "ok"), "marks": cells["marks"]}
        more = (
            {"verified": cells["have"], "rows": cells["of"]}
            if self.plot.reduce
            else {"precision": cells["precision"]}
        )
        return pd.DataFrame(columns | more)

    def draw(self, looks: Mapping[str, Look]) -> Figure:
        plot, cells, rows, width = (
            self.plot,
            self.cells,
            self.rows,
            inches(self.plot.width or self.style.width),
        )
        down, across = (self._places(key) for key in ("row", "col"))
        columns = across.max() + 1
        if not plot.row:  # they wrap, and fill their lines evenly
            columns = -(-columns // -(-columns // max(1, int(width / _LEAST_PANEL_WIDTH))))
        panels = down * columns + across
        if panels.max() >= _MOST_PANELS or width / columns < 0.7 * _LEAST_PANEL_WIDTH:
            raise UserError(
                f"{panels.nunique()} panels do not fit {width:g} inches. Leave some out with `where`."
            )
        titles = (self._label("row", cells) + ", " + self._label("col", cells)).str.strip(", ")
        cells = cells.assign(panel=panels, title=titles, is_doubtful=cells["marks"].str.contains(DOUBT))
        cells, legend = self._with_looks(cells, looks) if plot.kind != "heatmap" else (cells, {})
        cells, paint = {"bar": self._bars, "heatmap": self._heat}.get(plot.kind, self._lines)(cells)
        is_partial = ((cells["have"] > 0) & (cells["have"] < cells["of"])).any()
        remark = prose(
            "kernel" not in self.shown and precision_note(rows),
            is_partial and "Some values lack the results that are named here.",
        )
        try:
            chart = Chart(cells, paint, rows, remark, legend)
            return Canvas(chart, width, plot.height, columns, least_panel_height=0.4).draw()
        except NoRoom as error:
            needed = np.ceil(10 * error.args[0] + 1) / 10
            raise UserError(
                f"the plot needs {needed:g} inches. Give it that, or show less in it.", ("height",)
            ) from None

    def _sorted(self, key: str) -> pd.DataFrame:
        return self.cells.loc[self._places(key).sort_values(kind="stable").index]

    def _places(self, key: str) -> pd.Series:
        """Each cell's number among those that the key tells apart."""
        levels = [self.levels[name][self.cells.index] for name in self.names.get(key, [])]
        return self.cells.groupby([0 * self.cells["of"], *levels], observed=True).ngroup()

    def _label(self, key: str, cells: pd.DataFrame, is_tick: bool = False) -> pd.Series:
        label = pd.Series("", cells.index)
        for name in self.names.get(key, []):
            texts = self.levels[name].astype(str)
            if not is_tick:
                texts = texts.map(
                    {each: labels.titled(name, each, self.rows, self.style) for each in set(texts)}
                )
            label += ", " + (marked(texts, self.rows) if name == "kernel" else texts)[cells.index]
        return label.str.strip(", ")

    def _axis(self, key: str) -> str:
        """Where no kernel is named, their marks follow the value's name."""
        name = self.value if key == self.value_key else self.names[key][0]
        label = "" if name in ("kernel", "machine") else labels.heading(name, self.rows, self.style)
        if key == self.value_key and name not in self.style.names:
            label += f" over {labels.baselines(self.rows, self.style)}" * self.is_ratio
        if key == self.value_key and self.plot.reduce:
            label += f", {REDUCTIONS[self.plot.reduce][0].lower()}"
        own = getattr(self.plot, f"{key}label", None)
        label = label if own is None else one_line(own)
        is_marked = key == self.value_key and "kernel" not in self.shown
        return str(marked(pd.Series(label, self.rows.index), self.rows).iloc[0]) if is_marked else label

    def _log(self, key: str, values: pd.Series) -> bool | None:
        scale = getattr(self.plot, f"{key}scale")
        if scale and is_text(values):
            raise UserError(f"{getattr(self.plot, key)} is text, which has no scale.", (f"{key}scale",))
        if scale == "log" and (values.dropna() <= 0).any():
            raise UserError(f"a log scale has no place for {values.min():g}.", (f"{key}scale",))
        return scale == "log" if scale else None

    def _with_looks(
        self, cells: pd.DataFrame, looks: Mapping[str, Look]
    ) -> tuple[pd.DataFrame, dict[str, Look]]:
        """`hue` gives the colour and the marker, and `style` the dashes, a point's fill or the hatch."""
        plot, hues, styles = self.plot, self._label("hue", cells), self._label("style", cells)
        firsts = self._sorted("hue").loc[lambda own: ~hues[own.index].duplicated()]
        with under("palette"):
            labels.check_values(
                plot.palette if isinstance(plot.palette, dict) else (), self.rows, plot.hue, self.style
            )
            raw = [[plain(each) for each in own] for own in firsts[list(map(column_of, plot.hue))].to_numpy()]
            colours = palettes.colours(plot.palette, [{*own, *map(self.style.name, own)} for own in raw])
        is_hatched = len(self.hues) > 1 and not plot.style and set(plot.hue) - {plot.x, plot.y}
        of_hue = {}
        for place, (hue, colour) in enumerate(zip(self.hues, colours, strict=True)):
            look = looks[hue] if plot.hue else extended({}, [[hue]])[hue]
            of_hue[hue] = replace(
                look, colour=colour or look.colour, hatch=HATCHES[place % len(HATCHES)] if is_hatched else ""
            )
        ordered = list(dict.fromkeys(styles[self._sorted("style").index]))
        if len(ordered) > len(palettes.FILLS):
            raise UserError(
                f"it has {len(ordered)} values, and {len(palettes.FILLS)} can be told apart. Use `hue` or `col`.",
                ("style",),
            )

        def styled(look: Look, style: str) -> Look:
            place = ordered.index(style)
            return (
                replace(look, dashes=DASHES[place], fill=palettes.FILLS[place], hatch=HATCHES[place])
                if plot.style
                else look
            )

        own = [styled(of_hue[hue], style) for hue, style in zip(hues, styles, strict=True)]
        cells = cells.assign(series=(hues + ", " + styles).str.strip(", "), look=own, rank=0)
        if plot.style == plot.hue:
            legend = {hue: styled(look, hue) for hue, look in of_hue.items()}
        else:
            grey = Look("0.45", *MARKERS[0]) if plot.hue else of_hue[""]
            legend = of_hue | {style: styled(grey, style) for style in ordered if style}
        is_on_the_axis = plot.kind == "bar" and {*plot.hue, *plot.style} <= {plot.x, plot.y}
        return cells, {"": of_hue[self.hues[0]]} if is_on_the_axis else legend

    def _lines(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, Callable[[Canvas, pd.DataFrame], None]]:
        plot, label = self.plot, self._axis("x")
        x = cells[column_of(plot.x)]
        log, names = self._log("x", x), self._label("x", cells, is_tick=True)
        if is_text(x):
            x = self._places("x").astype(float)
            across = Across(label, dict(sorted(zip(x, names, strict=True))), step=1)
        elif plot.x in MEASURED:
            x, across = x.where(cells["status"] == "ok"), Across(label, log=log)
            cells = cells.assign(
                value=cells["value"].where(x.notna()),
                x_low=cells.get(f"{plot.x}_low", x),
                x_high=cells.get(f"{plot.x}_high", x),
            )
        else:
            x = x.astype(float)
            ticks = dict(sorted(zip(x.dropna(), names[x.notna()], strict=True)))
            log = 0 < 4 * x.min() <= x.max() and np.ptp(np.diff(list(ticks))) > 0 if log is None else log
            across = Across(label, ticks if len(ticks) <= _MOST_TICKS else {}, log)
        cells = cells.assign(x=x, joined=plot.kind == "line", ylabel=self._axis("y"))
        return cells, partial(
            lines, across=across, log=self._log("y", cells["value"]), level=self._level, height=1.7
        )

    def _bars(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, Callable[[Canvas, pd.DataFrame], None]]:
        key = "y" if self.value_key == "x" else "x"
        if getattr(self.plot, f"{key}scale"):
            raise UserError("bars stand at even places, which have no scale.", (f"{key}scale",))
        cells = cells.assign(x=self._label(key, cells, is_tick=True)).loc[self._sorted(key).index]
        return cells, partial(
            bars,
            labels=(self._axis(key), self._axis(self.value_key)),
            is_upright=key == "x",
            log=self._log(self.value_key, cells["value"]),
            level=self._level,
            numbers=(("", "text"),),
        )

    def _heat(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, Callable[[Canvas, pd.DataFrame], None]]:
        xs, ys = (list(dict.fromkeys(self._label(key, self._sorted(key), is_tick=True))) for key in "xy")
        mark = np.select([cells["have"] > 0, cells["has_failed"]], ["", "failed"], "skipped")
        with under("palette"):
            shades = palettes.shades(self.plot.palette)
        axes = self._axis("x"), self._axis("y"), self._axis("hue")
        cells = cells.assign(x=self._places("x"), y=self._places("y"), mark=mark)
        return cells, partial(heat, names=(xs, ys), labels=axes, shades=shades)

    @property
    def _level(self) -> float | None:
        return 1 if self.is_ratio else None
