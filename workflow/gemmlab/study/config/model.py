"""A config whose names have been resolved: operations, precisions, kernels, params and paths."""

import difflib
import itertools
import os
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from gemmlab.catalog import Catalog, Kernel, expressions
from gemmlab.errors import UserError, suggest, under
from gemmlab.matrices import TextOptions
from gemmlab.model import AXES, Operation, Params, Precision, Problem, Shape, Sweep, Transpose, Values
from gemmlab.model.paper import Paper
from gemmlab.model.style import Style
from gemmlab.operations import OPERATIONS
from gemmlab.operations.families import FOR_INTEGERS
from gemmlab.records.format import Observation
from gemmlab.study.config.axes import axis_values
from gemmlab.study.config.ranges import expand, shapes_of
from gemmlab.study.config.settings import ExperimentSettings, File, Files, Reading, Settings


@dataclass(frozen=True)
class MatrixFile:
    path: Path
    options: TextOptions


@dataclass(frozen=True)
class Experiment:
    """One of the config's, for one of its dtypes and transposes: those are what a kernel is built for."""

    name: str
    operation: Operation
    precision: Precision
    shapes: list[Shape]
    files: tuple[MatrixFile, MatrixFile] | None
    through_text: bool
    kernels: list[Kernel]
    baseline: Kernel | None
    sweep: Sweep
    transpose: Transpose = "none"
    values: tuple[Values, ...] = ("uniform",)
    where: tuple[str, ...] = ()
    search: int | None = None
    observe: tuple[Observation, ...] = ()
    part: str = ""  # tells it from the others of its name

    def problems(self, shapes: list[Shape]) -> list[Problem]:
        return [
            Problem(self.operation, self.precision, shape, self.transpose, values)
            for values in self.values
            for shape in shapes
        ]

    def sweep_of(self, kernel: Kernel) -> Sweep:
        """A kernel is swept only over the params that it or its operation has, and the axes that apply to it."""
        own = [*kernel.defaults(self.precision), *kernel.axes]
        return {name: values for name, values in self.sweep.items() if name in own}

    def defaults_of(self, kernel: Kernel) -> Params:
        """An axis has no default of its own, and takes its last value."""
        last = {name: values[-1] for name, values in self.sweep_of(kernel).items()}
        return last | kernel.defaults(self.precision)

    def where_of(self, kernel: Kernel, problem: Problem) -> list[str]:
        """Its own conditions, and those of the experiment whose names it has."""
        known = expressions.names_in(problem) | self.defaults_of(kernel)
        shared = [each for each in self.where if known.keys() >= set(expressions.variables(each))]
        return [*kernel.header.where, *shared]


@dataclass(frozen=True)
class Config:
    given: dict[str, Any]  # as written, for the record
    settings: Settings
    catalog: Catalog
    experiments: list[Experiment]
    figures: Style
    results: Path

    @property
    def paper(self) -> Paper:
        return self.settings.paper

    @property
    def devices(self) -> list[str]:
        """Those whose kernels may run."""
        return [each for each in ("cpu", "gpu") if {"auto", each} & set(self.settings.devices)]


def resolve(given: dict[str, Any], catalog: Catalog | None = None) -> Config:
    """`given` has passed the schema."""
    catalog, settings = catalog or catalog_of(given), msgspec.convert(given, Settings)
    if "auto" in settings.devices and len(set(settings.devices)) > 1:
        raise UserError("give either auto, or a list of cpu and gpu.", ("devices",))
    experiments = []
    for name, fields in settings.experiments.items():
        with under("experiments", name):
            experiments += _parts(name, fields, catalog)
    return Config(given, settings, catalog, experiments, style_of(given), _path(settings.results))


def catalog_of(given: dict[str, Any]) -> Catalog:
    folders = [_path(folder) for folder in given.get("kernel_dirs", [])]
    for folder in folders:
        if not folder.is_dir():
            hint = " Put several folders in brackets: [one, two]." if "," in str(folder) else ""
            raise UserError(
                f"there is no folder {folder} (paths start at {Path.cwd()}).{hint}", ("kernel_dirs",)
            )
    return Catalog(folders, given.get("kernels", {}))


def style_of(given: dict[str, Any]) -> Style:
    style = msgspec.convert(given.get("figures", {}), Style)
    sheet = style.style and _path(style.style)
    if sheet and not sheet.is_file():
        raise UserError(f"there is no file {sheet}.", ("figures", "style"))
    return msgspec.structs.replace(
        style, formats=tuple(dict.fromkeys(style.formats)), style=sheet and str(sheet)
    )


def paper_of(given: dict[str, Any]) -> Paper:
    return msgspec.convert(given.get("paper", {}), Paper)


def _parts(name: str, fields: ExperimentSettings, catalog: Catalog) -> list[Experiment]:
    with under("dtype"):
        precisions = dict.fromkeys(map(Precision.parse, fields.dtype))
    builds = itertools.product(precisions, dict.fromkeys(fields.transpose))
    parts = [_experiment(name, fields, precision, transpose, catalog) for precision, transpose in builds]
    if len(parts) == 1:
        return parts
    return [replace(each, part=f"{each.precision}-{each.transpose}".removesuffix("-none")) for each in parts]


def _experiment(
    name: str, fields: ExperimentSettings, precision: Precision, transpose: Transpose, catalog: Catalog
) -> Experiment:
    with under("operation"):
        operation = OPERATIONS[_pick("operation", fields.operation, OPERATIONS)]
    with under("options"):
        operation = operation.with_options(fields.options)
    operation.check(precision, transpose)
    values = tuple(dict.fromkeys(fields.values))
    if not precision.input.is_float and (unfit := [each for each in values if each not in FOR_INTEGERS]):
        choices = ", ".join(FOR_INTEGERS)
        raise UserError(f"{precision} cannot hold {unfit[0]} values. Integers have {choices}.", ("values",))
    with under("shapes"):
        shapes = shapes_of(fields.shapes, operation)
    if isinstance(fields.files, str) and fields.files.lower() != "generated":
        raise UserError("write `files: {a: A.txt, b: B.txt}`, or `files: generated`.", ("files",))
    files = _files(fields.files) if isinstance(fields.files, Files) else None
    if bool(shapes) == bool(files):
        raise UserError("give either shapes or two files, which bring their own shape.", ("shapes",))
    if files and values != ("uniform",):
        raise UserError("the files bring their own values.", ("values",))

    with under("kernels"):
        found = [kernel for pattern in fields.kernels for kernel in catalog.match(operation.name, pattern)]
    baseline = None
    if fields.baseline:
        with under("baseline"):
            baseline, *others = catalog.match(operation.name, fields.baseline)
            if others:
                raise UserError(f"'{fields.baseline}' fits several kernels. Name one.")
        found.append(baseline)
    kernels = list({kernel.name: kernel for kernel in found}.values())
    with under("sweep"):
        sweep = _sweep(fields.sweep, operation, precision, kernels, catalog)
    through_text = isinstance(fields.files, str)
    if fields.search and not any(len(values) > 1 for values in sweep.values()):
        raise UserError("there is nothing to search. Sweep several values of a param.", ("search",))
    experiment = Experiment(
        name,
        operation,
        precision,
        shapes,
        files,
        through_text,
        kernels,
        baseline,
        sweep,
        transpose,
        values,
        fields.where,
        fields.search,
        observe=tuple(sorted(set(fields.observe))),
    )
    with under("where"):
        _check_where(experiment)
    return experiment


def _check_where(experiment: Experiment) -> None:
    problem = experiment.problems([(1024,) * len(experiment.operation.dimensions)])[0]
    examples = [expressions.names_in(problem) | experiment.defaults_of(each) for each in experiment.kernels]
    example = dict(ChainMap(*examples))
    for condition in experiment.where:
        expressions.check_condition(condition, example)
        if not any(condition in experiment.where_of(kernel, problem) for kernel in experiment.kernels):
            raise UserError(f"no kernel has all the names in '{condition}'.")


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  # Path's own raises on `~unknown`


def _pick(what: str, name: str, valid: Iterable[str]) -> str:
    """The valid name that is this one, or else is it in another letter case."""
    choices = list(valid)
    if name in choices:
        return name
    for choice in choices:
        if choice.lower() == name.lower():
            return choice
    raise UserError(f"unknown {what} '{name}'. {suggest(name, choices)}")


def _files(both: Files) -> tuple[MatrixFile, MatrixFile]:
    def one(given: File | str) -> MatrixFile:
        file = given if isinstance(given, File) else File(path=given)
        options = {
            key: value
            for settings in (both, file)
            for key in Reading.__struct_fields__
            if (value := getattr(settings, key)) is not None
        }
        return MatrixFile(_path(file.path), TextOptions(**options))

    return one(both.a), one(both.b)


def _sweep(
    given: Sweep, operation: Operation, precision: Precision, kernels: list[Kernel], catalog: Catalog
) -> Sweep:
    sweep: Sweep = {}
    params = {name: None for kernel in kernels for name in kernel.defaults(precision)}
    for key, values in given.items():
        if not params and not difflib.get_close_matches(key.lower(), AXES):
            raise UserError(f"unknown param '{key}'. None of the kernels has `params` in its header.")
        name = _pick("param", key, [*params, *AXES])
        if name in sweep:
            raise UserError(f"{name} is given twice.")
        if name not in params:
            with under(name):
                sweep[name] = axis_values(name, values, kernels)
            continue
        owners = [kernel for kernel in kernels if name in kernel.header.params]
        if not any(isinstance(kernel.header.params[name], str) for kernel in owners):  # text may hold dots
            with under(name):
                values = expand(values)
        if name in operation.default_params(precision):
            values = [operation.param_value(name, value, precision) for value in values]
        if len({type(kernel.header.params[name]) for kernel in owners}) > 1:
            defaults = ", ".join(f"{kernel.header.params[name]!r} in {kernel.name}" for kernel in owners)
            raise UserError(f"{name} has defaults of different types ({defaults}). Give them one type.")
        for kernel in owners:
            values = [_param_value(kernel, name, value, catalog) for value in values]
        sweep[name] = list(dict.fromkeys(values))
    # The axes vary slowest, as each change of one takes a new worker.
    return dict(sorted(sweep.items(), key=lambda item: item[0] in params))


def _param_value(kernel: Kernel, name: str, value: int | float | str, catalog: Catalog) -> int | float | str:
    """The value in the type of the kernel's default: in C, 1 / 2 is not 1.0 / 2."""
    default, siblings = kernel.header.params[name], catalog.kernels[kernel.header.operation]
    if isinstance(default, str):
        names_a_kernel = default in siblings and kernel.toolchain == "python"
        return _pick("kernel", str(value), siblings) if names_a_kernel else str(value)
    if isinstance(value, str) or (isinstance(default, int) and value != int(value)):
        kind = "a whole number" if isinstance(default, int) else "a number"
        raise UserError(f"{name} is '{value}', but {kernel.name} takes {kind}, such as {default}.")
    value = type(default)(value)
    kernel.check(kernel.header.params | {name: value})
    return value
