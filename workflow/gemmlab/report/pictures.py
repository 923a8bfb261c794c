"""Draw every figure of a report: as files, on all cores, or as Matplotlib's own objects."""

import itertools
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from matplotlib.figure import Figure

from gemmlab.model.style import Style
from gemmlab.records.store import Run
from gemmlab.records.table import as_csv
from gemmlab.report.automatic.choice import Designer, charts
from gemmlab.report.automatic.drawing import Drawing, drawings
from gemmlab.report.experiment import Experiment, collect, name_machines
from gemmlab.report.figures.looks import Look, assign_looks
from gemmlab.report.figures.theme import themed
from gemmlab.report.page import Picture
from gemmlab.system.allowance import usable_cores
from gemmlab.system.lifetime import die_with_parent

MOST_PROCESSES = 8


def render_all(experiments: Sequence[Experiment], style: Style) -> list[list[Picture]]:
    """Each experiment's pictures. To be called within `themed`."""
    looks = _looks(experiments)
    tasks = [[(shown, chart, looks, style) for shown, chart in charts(each)] for each in experiments]
    flat = list(itertools.chain(*tasks))
    # Only a fork spares each process the seconds that Matplotlib and seaborn take to import.
    count = min(len(flat), usable_cores(), MOST_PROCESSES) if sys.platform == "linux" else 1
    if count > 1:
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow, (os.getpid(),)) as pool:
            pictures = iter(list(pool.map(_render, *zip(*flat, strict=True))))
    else:
        pictures = itertools.starmap(_render, flat)
    return [list(itertools.chain(*itertools.islice(pictures, len(own)))) for own in tasks]


def draw_figures(runs: Sequence[Run], style: Style) -> dict[str, Figure]:
    """By the names of their files."""
    experiments = collect(name_machines(runs, style), style)
    with themed(style.style):
        looks = _looks(experiments)
        return {
            drawing.name: _keeping_theme(drawing.figure, style.style)
            for experiment in experiments
            for drawing in draw(experiment, looks, style)
        }


def draw(experiment: Experiment, looks: Mapping[str, Look], style: Style) -> Iterator[Drawing]:
    return (each for shown, chart in charts(experiment) for each in _draw(shown, chart, looks, style))


def _draw(
    experiment: Experiment, chart: Designer, looks: Mapping[str, Look], style: Style
) -> Iterator[Drawing]:
    rows, trials = (
        each.assign(look=each["kernel"].map(looks)) for each in (experiment.rows, experiment.trials)
    )
    experiment = replace(experiment, rows=rows, trials=trials)
    return drawings(experiment, chart(experiment, style.inches), style.inches)


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a Ctrl-C is the parent's to handle
    die_with_parent(parent)


def _render(
    experiment: Experiment, chart: Designer, looks: Mapping[str, Look], style: Style
) -> list[Picture]:
    formats = dict.fromkeys([*style.formats, "pdf", "svg"])
    return [
        Picture(
            each.name,
            each.caption,
            {"csv": as_csv(each.data), **{suffix: each.render(suffix) for suffix in formats}},
        )
        for each in _draw(experiment, chart, looks, style)
    ]


def _keeping_theme(figure: Figure, style_file: str | None) -> Figure:
    """Fonts, ticks and the resolution are chosen only as it is saved, which is now outside `themed`."""
    figure.savefig = themed(style_file)(figure.savefig)  # type: ignore[method-assign]
    return figure


def _looks(experiments: Sequence[Experiment]) -> Mapping[str, Look]:
    return assign_looks([list(experiment.rows["kernel"].unique()) for experiment in experiments])
