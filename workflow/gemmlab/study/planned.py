"""A run as its plan foresees it, against which a paper can be checked before any job."""

from collections.abc import Iterable

from msgspec.structs import replace

from gemmlab.measure.case import Case
from gemmlab.measure.host import Host
from gemmlab.measure.job import Job
from gemmlab.model import Cpu, Machine
from gemmlab.records.format import Counters, Energy, Manifest, Measurement, Record, Settings
from gemmlab.records.observed import COUNTERS
from gemmlab.records.store import Run


def planned_run(manifest: Manifest, jobs: Iterable[Job], host: Host | None) -> Run:
    """Every case that can run has passed, and each of its figures is a placeholder."""
    return Run(manifest, [_record(job, host) for job in jobs if job.round == 1], [])


def _record(job: Job, host: Host | None) -> Record:
    threads = host.threads(job.threads) if host else job.threads or 0  # only a cluster's node will know
    return Record(
        gemmlab="",
        created="",
        fingerprint=job.fingerprint,
        experiment=job.experiment,
        operation=job.kernel.operation.name,
        round=job.round,
        kernel=job.kernel_info(source_hash="", sources={}),
        machine=Machine(Cpu("", "", 0, 0), None, {}),
        settings=Settings(0, threads, job.timeout, job.budget),
        measurements=[row for case in job.cases for row in _measurements(job, case)],
    )


def _measurements(job: Job, case: Case) -> list[Measurement]:
    row = case.measurement()
    if case.outcome:
        return [row]
    row.samples, row.error, row.error_limit = [1e-3], 1, 1
    row.threads = job.kernel.setup(row.params).threads
    if "energy" in job.observe:
        row.energy = Energy(1, 1)
    if "counters" in job.observe:
        row.counters = Counters(dict.fromkeys(COUNTERS, 1), "")
    return [row, replace(row, trial=1)] if case.search else [row]
