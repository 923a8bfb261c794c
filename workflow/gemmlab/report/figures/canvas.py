"""A figure of an exact width, which grows as tall as its panels, legend and notes need."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from gemmlab.model.style import FigureKind
from gemmlab.report.experiment import Experiment
from gemmlab.report.figures.lettering import font, rewrap, separate_names, thin_labels, width, wrap
from gemmlab.report.figures.looks import Look
from gemmlab.report.figures.theme import INK
from gemmlab.report.wording import NO_WINNER, full_shape, listing, prose

RATES = ("rate", "rate_low", "rate_high")

_MARGIN = 0.04  # inches, like every length here
_LEAST_PANEL_WIDTH = 3.2
_MOST_LINES_BESIDE = 26
_HANDLE_EMS = 2.6
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_RING: dict[str, Any] = {"marker": "o", "ms": 9, "fillstyle": "none", "mew": 0.4, "color": INK, "ls": ""}
_IDENTITY = ["machine", "kernel", "label", "scope", "m", "n", "k", "params", "status", "warning", "precision"]


@dataclass(frozen=True)
class Drawing:
    name: str  # of its files
    kind: str
    caption: str
    figure: Figure
    data: pd.DataFrame  # exactly what is drawn

    def render(self, file_format: str) -> bytes:
        content = io.BytesIO()
        self.figure.savefig(content, format=file_format, metadata=_NO_DATES.get(file_format))
        return content.getvalue()


class Canvas:
    """Ask for `panels`, draw on them, `finish`, and take the `drawing`."""

    def __init__(self, experiment: Experiment, looks: Mapping[str, Look], inches: float) -> None:
        self.experiment, self.looks, self.inches = experiment, looks, inches
        self.is_wide = inches >= 5
        self.figure = Figure()
        self.figure.set_layout_engine("none")
        FigureCanvasAgg(self.figure)
        self.axes: list[Axes] = []
        self.legend: list[tuple[str, Artist]] = []
        self._ringed = False

    def panel_width(self, panels: int) -> float:
        return self.inches / self._columns(panels)

    def panels(self, titles: Sequence[str]) -> list[Axes]:
        columns = self._columns(len(titles))
        grid = self.figure.add_gridspec(math.ceil(len(titles) / columns), columns)
        self.axes = [self.figure.add_subplot(grid[place], label=title) for place, title in enumerate(titles)]
        return self.axes

    def mark(self, ax: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
        """Draw each row with its kernel's marker, the rate's interval, and a ring if its time is doubtful."""
        on_top: dict[str, Any] = {"zorder": 3, "clip_on": False, "in_layout": False}
        for kernel, own in rows.groupby("kernel", sort=False):
            ax.plot(own[x], own[y], linestyle="", label=kernel, **self.looks[kernel].marks, **on_top)
        colours = [self.looks[kernel].colour for kernel in rows["kernel"]]
        if y == "rate":
            ax.vlines(rows[x], rows["rate_low"], rows["rate_high"], colors=colours, linewidth=0.7)
        elif x == "rate":
            ax.hlines(rows[y], rows["rate_low"], rows["rate_high"], colors=colours, linewidth=0.7)
        doubtful = rows[rows["doubtful_speedup"] if y == "speedup" else rows["warning"] != ""]
        if not doubtful.empty:
            ax.plot(doubtful[x], doubtful[y], **_RING, **on_top)
            self._ringed = True

    def explain(self, label: str, **line: Any) -> None:
        self.legend.append((label, Line2D([], [], **line)))

    def finish(self, height: float, *notes: object) -> None:
        """Lay everything out around panels that are `height` tall, above `notes` and the untimed kernels."""
        figure, inches = self.figure, self.inches
        below = beside = 0.0
        if note := wrap(prose(*notes, *_untimed(self.experiment)), inches - 3 * _MARGIN, font()):
            text = figure.text(
                _MARGIN, _MARGIN, note, va="bottom", alpha=0.8, transform=figure.dpi_scale_trans
            )
            below = self._size(text).height + 2 * _MARGIN
        if self._ringed:
            self.explain("doubtful time", **_RING)
        if self.legend and (legend := self._legend_beside()):
            beside = self._size(legend).width + 2 * _MARGIN
            height = max(height, self._size(legend).height - 0.2)
        elif self.legend:
            below += self._size(self._legend_above(below)).height + 3 * _MARGIN

        def lay_out(total: float) -> None:
            figure.set_size_inches(inches, total)
            rect = (0, below / total, 1 - beside / inches, 1 - below / total)
            ConstrainedLayoutEngine(h_pad=_MARGIN, w_pad=_MARGIN, hspace=0, wspace=0.03, rect=rect).execute(
                figure
            )

        # The first layout gives the panels' widths, and the second what their fitted text leaves of the height.
        panel_rows = math.ceil(len(self.axes) / self._columns(len(self.axes)))
        total = below + panel_rows * (height + 2)
        for ax in self.axes:
            rewrap(ax.yaxis.label, height)
        lay_out(total)
        for ax in self.axes:
            room = self._size(ax).width
            ax.set_title(wrap(str(ax.get_label()), room, font("axes.titlesize")))
            rewrap(ax.xaxis.label, max(room, 1.5))  # a narrower panel has text at both sides to reach under
            separate_names(ax)
        lay_out(total)
        lay_out(round(total + panel_rows * (height - self._size(self.axes[0]).height), 2))
        for ax in figure.axes:
            thin_labels(ax.xaxis)
            thin_labels(ax.yaxis)

    def drawing(
        self, kind: FigureKind, rows: pd.DataFrame, values: Sequence[str], *caption: object
    ) -> Drawing:
        """The finished figure, with the `values` that it shows of `rows`."""
        rate = "gflops" if self.experiment.operation.rated_by == "flops" else "gbytes_per_s"
        in_giga = rows.assign(**{each: rows[each] * self.experiment.divisor for each in RATES})
        data = in_giga[[*_IDENTITY, *values]].rename(
            columns={each: each.replace("rate", rate) for each in RATES}
        )
        return Drawing(
            f"{self.experiment.stem}-{kind}",
            kind,
            prose(*caption, self.experiment.comparison_note),
            self.figure,
            data,
        )

    def _columns(self, panels: int) -> int:
        return max(1, min(panels, int(self.inches / _LEAST_PANEL_WIDTH)))

    def _size(self, artist: Artist) -> Bbox:
        return artist.get_window_extent().transformed(self.figure.dpi_scale_trans.inverted())

    def _legend_beside(self) -> Legend | None:
        labels = [wrap(label, self.inches / 4, font("legend.fontsize")) for label, _ in self.legend]
        lines = sum(label.count("\n") + 1 for label in labels)
        if self.is_wide and len(self.figure.axes) == 1 and lines <= _MOST_LINES_BESIDE:
            return self._add_legend(labels, loc="upper right", borderaxespad=0.6)
        return None

    def _legend_above(self, bottom: float) -> Legend:
        """A legend under the panels, in as many columns as fit."""
        properties, spacing = font("legend.fontsize"), mpl.rcParams["legend.columnspacing"]
        em = properties.get_size_in_points() / 72
        extra = em * (_HANDLE_EMS + mpl.rcParams["legend.handletextpad"] + spacing)
        labels = [wrap(label, self.panel_width(2) - extra, properties) for label, _ in self.legend]
        columns = int(
            (self.inches + em * spacing / 2) / (max(width(each, properties) for each in labels) + extra)
        )
        anchor = {"bbox_to_anchor": (self.inches / 2, bottom), "bbox_transform": self.figure.dpi_scale_trans}
        return self._add_legend(
            labels, loc="lower center", ncols=max(1, columns), borderaxespad=0.4, **anchor
        )

    def _add_legend(self, labels: list[str], **placement: Any) -> Legend:
        handles = [handle for _, handle in self.legend]
        return self.figure.legend(handles, labels, handlelength=_HANDLE_EMS, borderpad=0, **placement)


def _untimed(experiment: Experiment) -> Iterator[str]:
    """Name the kernels that failed or were skipped, and say where unless that is everywhere."""
    rows = experiment.rows.assign(
        cases=experiment.rows.groupby(["machine", "kernel"])["status"].transform("size"),
        status=experiment.rows["status"].mask(experiment.rows["trials_failed_as"] != "", NO_WINNER),
    )
    for (status, machine), untimed in rows[rows["status"] != "ok"].groupby(["status", "machine"]):
        names = []
        for _, own in untimed.groupby("kernel", sort=False):
            name, cases = own["name"].iloc[0], own["cases"].iloc[0]
            places = (
                prose(row.kind, len(experiment.shapes) > 1 and full_shape(row.shape), row.setting)
                for row in own.itertuples()
            )
            where = f"at {listing(places)}" if len(own) <= 2 else f"in {len(own)} of {cases} cases"
            names.append(prose(name, len(own) < cases and where))
        yield f"{prose(status.capitalize(), len(experiment.machines) > 1 and f'on {machine}')}: {', '.join(names)}."
