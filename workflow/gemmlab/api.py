"""What `import gemmlab` offers. docs/python.md describes it."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gemmlab.cli.bench import DEFAULT_BUDGET
from gemmlab.cli.kernel_words import as_experiment, usual_shapes
from gemmlab.cli.local_config import local_settings
from gemmlab.errors import UserError, suggest
from gemmlab.records.store import Run, load_run
from gemmlab.records.table import COLUMNS, results_table
from gemmlab.study.bench import FROM_THE_CONFIG, run_bench
from gemmlab.study.config.model import catalog_of, resolve, style_of
from gemmlab.study.config.schema import validate
from gemmlab.study.config.settings import ExperimentSettings
from gemmlab.system.allowance import within_memory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["UserError", "bench", "figures", "load"]

AnyPath = str | os.PathLike[str]
Shape = int | str | Iterable[int] | Mapping[str, Any]

_OF_THE_EXPERIMENT = set(ExperimentSettings.__struct_fields__) - {"kernels", "shapes", "baseline"}
_OF_THE_RUN = {*FROM_THE_CONFIG, "rounds", "budget"}
_OF_THE_TIMES = (
    *("rounds", "samples", "seconds", "seconds_low", "seconds_high"),
    *("gflops", "gbytes_per_s", "speedup", "interval"),
)


def bench(
    kernels: AnyPath | Iterable[AnyPath],
    shapes: Shape | Iterable[Shape] | None = None,
    *,
    at_least: float | None = None,
    configfile: AnyPath | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Verify and time kernels now, taking turns, as `gemmlab bench` does. A kernel that fails gets a row that says so.

    `shapes` and `options` are written as in the config: `bench(["cpu_numpy", "mine.c"], [256, (100, 70, 50)],
    dtype="float64", sweep={"TILE": [8, 16]})`. A mistake in them raises UserError.
    """
    for key in options.keys() - _OF_THE_EXPERIMENT - _OF_THE_RUN:
        valid = [*_OF_THE_EXPERIMENT, *_OF_THE_RUN, "at_least", "configfile"]
        hint = "Write sweep={'TILE': [16]}." if key in ("param", "params") else suggest(key, valid)
        raise UserError(f"unknown option '{key}'. {hint}")
    if not isinstance(at_least, Real | None):
        raise UserError(f"at_least: give a number such as 0.95, not {at_least!r}.")
    if (
        isinstance(shapes, tuple)
        and len(shapes) in (2, 3, 4)
        and all(isinstance(size, Real) for size in shapes)
    ):
        raise UserError(f"shapes: write [{shapes}] for one shape, or {list(shapes)} for square ones.")
    given = {key: _plain(value) for key, value in options.items() if value is not None}
    local = local_settings(file := Path(configfile) if configfile else None)
    catalog = catalog_of(local)

    words = [kernels] if isinstance(kernels, str | os.PathLike) else kernels
    experiment = {key: given[key] for key in given.keys() & _OF_THE_EXPERIMENT}
    experiment |= as_experiment([os.fspath(word) for word in words], given.get("operation"), catalog, file)
    experiment["shapes"] = _plain(
        usual_shapes(experiment) if shapes is None and "files" not in given else shapes
    )
    settings = {"budget": DEFAULT_BUDGET} | {key: local.get(key) for key in FROM_THE_CONFIG}
    settings |= {key: given[key] for key in given.keys() & _OF_THE_RUN}
    try:
        config = resolve(validate(settings | {"experiments": {"bench": experiment}}), catalog)
    except UserError as error:
        raise UserError(error.message, error.keys[2:] or error.keys) from None
    with within_memory():
        table, _ = run_bench(config, lambda cases, turns: None, False, at_least)
    return _with_params(table)


def load(run: AnyPath | Iterable[AnyPath], samples: bool = False) -> pd.DataFrame:
    """The rows of a folder such as results/<machine>, or of a list of them, with a column for each param.

    With `samples` there is a row for each timing, whose `round`, `sample` and `seconds` replace the merged times.
    """
    table = pd.concat(map(results_table, _runs(run)), ignore_index=True)
    rows = _with_params(table)
    if not samples:
        return rows
    timings = pd.DataFrame(
        [
            (row.Index, round_number, number, seconds)
            for row in table[table.status == "ok"].itertuples()
            for round_number, own in enumerate(row.round_samples, start=1)
            for number, seconds in enumerate(own, start=1)
        ],
        columns=["row", "round", "sample", "seconds"],
    )
    return (
        rows.drop(columns=list(_OF_THE_TIMES))
        .join(timings.set_index("row"), how="inner")
        .reset_index(drop=True)
    )


def figures(run: AnyPath | Iterable[AnyPath], *, configfile: AnyPath | None = None) -> "dict[str, Figure]":
    """The figures of one stored run or several, by the names of their files in `figures/`, in the config's style."""
    from gemmlab.report.pictures import draw_figures

    return draw_figures(_runs(run), style_of(local_settings(Path(configfile) if configfile else None)))


def _runs(given: AnyPath | Iterable[AnyPath]) -> list[Run]:
    folders = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not folders:
        raise UserError("the list of runs is empty. Give folders such as results/<machine>.")
    return [load_run(Path(folder)) for folder in folders]


def _with_params(table: pd.DataFrame) -> pd.DataFrame:
    params = pd.DataFrame([variant.params for variant in table.variant], index=table.index)
    taken = {*COLUMNS, "round", "sample"}
    return table[COLUMNS].join(params.rename(columns=lambda name: f"param_{name}" if name in taken else name))


def _plain(value: Any) -> Any:
    """As a config file would hold it: ranges, tuples and arrays become lists, and paths and types text."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_plain, value))
    return value
