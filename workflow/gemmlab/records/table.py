"""The results table: a row per experiment × kernel × shape × sweep point, with the rounds merged."""

import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gemmlab.model import format_params
from gemmlab.records import observed
from gemmlab.records.format import ExperimentInfo, Measurement, Record, baseline_point
from gemmlab.records.statistics import digits, estimate, paired_ratio
from gemmlab.records.store import Run
from gemmlab.storage import write_bytes

COLUMNS = [
    *("machine", "experiment", "operation", "kernel", "device", "scope", "dtype", "m", "n", "k", "params"),
    *("status", "detail", "checksum", "input_checksum", "error", "rounds", "samples"),
    *("seconds", "seconds_low", "seconds_high", "gflops", "gbytes_per_s", "speedup"),
    *("interval", "warning", "threads", "caveats", "transpose", "values", "precision"),
    *("runtime", "clock", "unprobed"),
    *observed.COLUMNS,
    *("trial", "slow_on"),
]
# For figures and comparisons; not in results.csv.
EXTRA_COLUMNS = [
    *("record", "problem", "variant", "shape", "point", "flops", "bytes", "work", "unit"),
    *(
        "round_seconds",
        "disturbed_rounds",
        "error_limit",
        "tensor_cores",
        "declared",
        "caveat_details",
        "slowdowns",
        "is_probed",
        "unprobed_details",
        "has_roofs",
        "is_strict",
        "is_winner",
        "trials_failed_as",
        "sweeps_threads",
        *("round_samples", "paired_speedup", "compared_at", "is_gated", "too_slow", "uncompared"),
        *("speedup_low", "speedup_high", "doubtful_speedup"),
    ),
]

FAILED = ("wrong", "error", "timeout")
_WORST_FIRST = (*FAILED, "skipped", "ok")
_FLOATS = [
    "error",
    "error_limit",
    "speedup",
    "speedup_low",
    "speedup_high",
    "seconds",
    "seconds_low",
    "seconds_high",
    "gflops",
    "gbytes_per_s",
    *observed.FIGURES,
]

Row = dict[str, Any]


def results_table(run: Run) -> pd.DataFrame:
    """A search gives its winner's row, which was measured afresh, and then its trials, the fastest first."""
    rounds: dict[object, list[tuple[Record, Measurement]]] = defaultdict(list)
    for record in run.records:
        for each in record.measurements:
            key = record.experiment, record.problem(each).key(), record.variant(each).key(), each.trial
            rounds[key].append((record, each))

    sweeps: dict[tuple[str, str, str], list[Row]] = defaultdict(list)  # each of one kernel on one problem
    for measured in rounds.values():
        row = _merge(run.manifest.machine, measured)
        sweeps[row["experiment"], row["problem"].key(), row["kernel"]].append(row)
    for own in sweeps.values():
        if any(row["trial"] for row in own):
            own.sort(key=lambda row: (bool(row["trial"]), row.get("seconds", math.inf)))
            own[0]["is_winner"] = True
            if not any(row["status"] == "ok" for row in own):
                failures = (status for status in FAILED for row in own if row["status"] == status)
                own[0]["trials_failed_as"] = next(failures, "")
    rows = [row for own in sweeps.values() for row in own]
    for experiment in run.manifest.experiments:
        _add_speedups(run, experiment, [row for row in rows if _is_of(experiment, row)])

    table = pd.DataFrame(rows, columns=COLUMNS + EXTRA_COLUMNS)
    table["is_strict"] = bool(run.manifest.config.get("strict"))
    table = table.assign(is_gated=False, too_slow="", uncompared="")  # for `bench --at-least` to set
    return table.astype(dict.fromkeys(("k", "threads", "trial"), "Int64") | dict.fromkeys(_FLOATS, "float64"))


def passed(table: pd.DataFrame) -> bool:
    failed = table["status"].isin(FAILED) | (table["is_strict"] & (table["caveats"] != ""))
    failed |= table["is_gated"] & (table["status"] != "ok")
    failed |= (table["too_slow"] != "") | (table["uncompared"] != "")
    return bool((table["status"] == "ok").any() and not failed.any())


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(path, as_csv(table))


def as_csv(table: pd.DataFrame) -> bytes:
    """Any table, such that a spreadsheet takes none of its text for a formula."""
    cells = table.map(_as_text).astype(table.select_dtypes("number").dtypes)
    return str(cells.to_csv(index=False, float_format="%.6g", lineterminator="\n")).encode()


def as_json(table: pd.DataFrame) -> str:
    """An array with an object for each row. A number that is missing is null."""
    cells = table.astype(object).where(table.notna(), None)
    return json.dumps(cells.to_dict("records"), indent=2)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _is_of(experiment: ExperimentInfo, row: Row) -> bool:
    """An experiment is listed once for each of its dtypes, transposes and kinds of values."""
    own = row["experiment"], row["dtype"], row["transpose"], row["problem"].values
    return own == (experiment.name, experiment.dtype, experiment.transpose, experiment.values)


def _add_speedups(run: Run, experiment: ExperimentInfo, rows: list[Row]) -> None:
    """In a search the baseline is its own winner, and a trial gets no ratio.

    Along an axis that a row lacks, the baseline counts at the last value at which it has a time.
    """
    timed = [row for row in rows if row["status"] == "ok" and not row["trial"]]
    if not (baseline := [row for row in timed if row["kernel"] == experiment.baseline]):
        return
    name = experiment.name, experiment.baseline, experiment.dtype
    kernel = next(
        each.kernel
        for each in run.records
        if (each.experiment, each.kernel.name, each.measurements[0].dtype) == name
    )
    own = kernel.defaults | baseline[0]["point"]
    swept = [] if experiment.search else [name for name in experiment.sweep if name in own]
    axes = [name for name in swept if name not in kernel.defaults]
    baseline.sort(key=lambda row: [experiment.sweep[axis].index(row["point"][axis]) for axis in axes])

    def place(row: Row, names: Iterable[str]) -> object:
        return (
            row["problem"].key(),
            row["scope"],
            *baseline_point(kernel.defaults, names, row["point"]).items(),
        )

    @functools.cache
    def by_place(*names: str) -> dict[object, Row]:
        return {place(row, names): row for row in baseline}

    for row in timed:
        row["compared_at"] = point = baseline_point(kernel.defaults, swept, row["point"])
        if against := by_place(*point).get(place(row, point)):
            row |= _ratios(row, against)
            if row["kernel"] != kernel.name and run.records[0].settings.paired:
                row["paired_speedup"] = paired_ratio(against["round_samples"], row["round_samples"])


def _ratios(row: Row, baseline: Row) -> Row:
    """The interval has every ratio that the two times' own intervals allow."""
    if row is baseline:
        return dict.fromkeys(("speedup", "speedup_low", "speedup_high"), 1.0)
    return {
        "speedup": baseline["seconds"] / row["seconds"],
        "speedup_low": baseline["seconds_low"] / row["seconds_high"],
        "speedup_high": baseline["seconds_high"] / row["seconds_low"],
        "doubtful_speedup": bool(row["warning"] or baseline["warning"]),
    }


def _merge(machine: str, measured: list[tuple[Record, Measurement]]) -> Row:
    """One row from its rounds. It has a time only if every round is right."""
    record, rounds = measured[0][0], [measurement for _, measurement in measured]
    worst = min(rounds, key=lambda measurement: _WORST_FIRST.index(measurement.status))
    problem = record.problem(worst)
    row: Row = {
        "machine": machine,
        "experiment": record.experiment,
        "operation": record.operation,
        "kernel": record.kernel.name,
        "device": record.kernel.device,
        "scope": record.kernel.scope,
        "dtype": worst.dtype,
        **dict(zip("mnk", worst.shape, strict=False)),
        "params": format_params(worst.params),
        "status": worst.status,
        "detail": worst.detail,
        "checksum": worst.checksum or "",
        "input_checksum": worst.input_checksum or "",
        "error": max((each.error for each in rounds if each.error is not None), default=None),
        "rounds": len(rounds),
        "samples": 0,
        "interval": "",
        "warning": "",
        "threads": (worst.threads or record.settings.threads) if record.kernel.device == "cpu" else None,
        "sweeps_threads": bool(worst.threads),
        "trial": worst.trial,
        "is_winner": False,
        "trials_failed_as": "",  # of a search that verified no point: the worst of their failures
        "record": record,  # of its first round
        "problem": problem,
        "variant": record.variant(worst),
        "work": getattr(worst, problem.operation.rated_by),
        "unit": problem.unit,
        "disturbed_rounds": sum(bool(each.disturbed) for each in rounds),
        "shape": worst.shape,
        "point": worst.point,
        "round_seconds": (),
        "flops": worst.flops,
        "bytes": worst.bytes,
        "error_limit": worst.error_limit,
        "tensor_cores": record.kernel.tensor_cores,
        "caveats": "",
        "profile": "",
        "unobserved": "",
        "transpose": worst.transpose,
        "values": "" if worst.from_files else worst.values,
        "precision": str(record.kernel.declared),
        "runtime": record.kernel.runtime,
        "clock": "",
        "declared": record.kernel.declared,
        "caveat_details": {},
        "slow_on": "",
        "slowdowns": {},
        "round_samples": [each.samples for each in rounds],
        "paired_speedup": None,
        "doubtful_speedup": False,
        "compared_at": {},
        "unprobed": "",
        "unprobed_details": {},
        "has_roofs": record.kernel.device == "cpu" or bool(record.machine.gpu),
        "is_probed": any(each.probed_shapes for each in rounds),
    }
    if worst.status != "ok":
        return row
    caveats = {name: detail for each in rounds for name, detail in each.caveats.items()}
    row |= _times(rounds) | {"caveats": " ".join(caveats), "caveat_details": caveats}
    row |= observed.cells(rounds[0])
    slowdowns = dict(sorted(rounds[0].slow_on.items(), key=lambda each: -each[1].factor))
    slow_on = " ".join(
        f"{name}={digits(found.factor, 2).replace(',', '')}" for name, found in slowdowns.items()
    )
    row |= {"slow_on": slow_on, "slowdowns": slowdowns}
    unprobed = {name: reason for each in rounds for name, reason in each.unprobed.items()}
    row |= {"unprobed": " ".join(unprobed), "unprobed_details": unprobed}
    if len({record.kernel.source_hash for record, _ in measured}) > 1:
        row["warning"] = "; ".join(
            filter(None, [row["warning"], "its files changed between rounds: run again"])
        )
    return row


def _times(rounds: list[Measurement]) -> Row:
    medians = tuple(estimate(each.samples).median for each in rounds)
    seconds = estimate(medians if len(rounds) > 1 else rounds[0].samples)
    warnings = [
        f"{warning} (round {number})" if len(rounds) > 1 else warning
        for number, each in enumerate(rounds, start=1)
        for warning in each.warnings
    ]
    return {
        "samples": sum(len(each.samples) for each in rounds),
        "seconds": seconds.median,
        "seconds_low": seconds.low,
        "seconds_high": seconds.high,
        "gflops": rounds[0].flops / seconds.median / 1e9,
        "gbytes_per_s": rounds[0].bytes / seconds.median / 1e9,
        "interval": "across rounds" if len(rounds) > 1 else "within one process",
        "warning": "; ".join(warnings),
        "clock": ", ".join(sorted({each.clock for each in rounds if each.clock})),
        "round_seconds": medians,
    }
