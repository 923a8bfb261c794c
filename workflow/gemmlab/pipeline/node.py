"""Measure on a cluster's node, whose hardware the plan could not know."""

import platform
from dataclasses import replace
from pathlib import Path

from gemmlab.errors import UserError
from gemmlab.measure.case import Case
from gemmlab.measure.dependencies import MACHINES_FAULT
from gemmlab.measure.host import Host, survey
from gemmlab.measure.job import Job, run_jobs
from gemmlab.measure.needs import check_memory
from gemmlab.model import Status
from gemmlab.records.format import Record
from gemmlab.toolchains.cache import UNKNOWN


def measure_on_node(job: Job, log: Path) -> Record:
    host = survey([job.kernel.device])
    if target := job.kernel.target:
        host = host.with_portable([job.kernel.runtime], target.text, [target.kind])
    outcomes = {place: _outcome(job, case, host) for place, case in enumerate(job.cases) if not case.outcome}
    cases = (replace(case, outcome=case.outcome or outcomes[place]) for place, case in enumerate(job.cases))
    (record,) = run_jobs([replace(job, cases=tuple(cases))], host, lambda job: log)
    if any(outcome and outcome[0] == "error" for outcome in outcomes.values()):
        record.dependencies[MACHINES_FAULT] = UNKNOWN
    return record


def _outcome(job: Job, case: Case, host: Host) -> tuple[Status, str] | None:
    """What would have stopped a local run before any job is an `error` here, which the next run repeats."""
    fault, obstacle = host.lacks(job.kernel), host.obstacle(job.kernel)
    if obstacle and obstacle != fault:
        return "skipped", obstacle
    try:
        if job.kernel.device == "cpu":
            host.check_threads(job.threads)
        check_memory([(job.kernel, case)], host)
    except UserError as error:
        fault = fault or str(error)
    return ("error", f"on {platform.node()}: {fault}") if fault else None
