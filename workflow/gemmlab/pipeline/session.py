"""The life of a Snakemake process: plan, hold the run's folder, and say how it went."""

import atexit
import fcntl
import os
import pickle
import shlex
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from snakemake.shell import shell

from gemmlab.allowance import unbind
from gemmlab.errors import UserError, exit_on_mistake
from gemmlab.pipeline import cluster, internals
from gemmlab.pipeline.freshness import freshness
from gemmlab.pipeline.outputs import check_outputs
from gemmlab.pipeline.plan import Plan
from gemmlab.pipeline.progress import Progress
from gemmlab.pipeline.published import published
from gemmlab.pipeline.steps import MAIN_PROCESS
from gemmlab.storage import atomic, digest, ledger, write_bytes
from gemmlab.study.config.files import FILES_VARIABLE, layered
from gemmlab.study.config.model import resolve
from gemmlab.study.config.schema import validate
from gemmlab.study.plan import survey_for

_PLAN = "GEMMLAB_PLAN"


def open_plan(workflow: Any) -> Plan:
    invocation = internals.invocation(workflow)
    unbind()
    with exit_on_mistake():
        _shield_python()
        if invocation.is_cluster_job:
            # It must not see a config that was edited while it waited.
            plan: Plan = pickle.loads(Path(os.environ[_PLAN]).read_bytes())
            return plan
        forced = internals.forced()
        _spare_records(forced)
        if report := internals.report_file():
            ledger.check([report])
            atexit.register(ledger.enter_single, report)
        files = list(map(Path, os.environ.get(FILES_VARIABLE, "").splitlines())) or invocation.configfiles
        plan = _make_plan(files, invocation.overrides, internals.submits_jobs(workflow), forced)
    if invocation.is_main:
        for damage in dict.fromkeys(plan.damaged):
            print(damage, "It is measured again.", file=sys.stderr)
        # Snakemake's own hooks miss a run with nothing to do.
        atexit.register(_sum_up, plan, Progress(plan, invocation))
    return plan


def start(plan: Plan, workflow: Any) -> None:
    with exit_on_mistake():
        if plan.host:
            for option in internals.options_that_overlap_jobs(workflow):
                raise UserError(
                    f"On one machine each timed job must run by itself, which {option} would prevent. "
                    f"Remove it from {internals.place_of(option)}."
                )
            internals.count_cores(workflow)
            internals.stop_rate_limiter(workflow)
            _end_jobs_with_us()
        _lock(plan.folder)
        check_outputs(plan.folder, plan.config)
        if not plan.host:
            path = plan.table_stamp.with_name(f"plan.{plan.fingerprint}")
            write_bytes(path, pickle.dumps(plan))
            os.environ[_PLAN] = str(path)


def _make_plan(
    files: list[Path], overrides: dict[str, Any], on_cluster: bool, forced: Collection[str] = ()
) -> Plan:
    config = resolve(layered(files, overrides))
    if on_cluster and (not config.settings.machine or "auto" in config.settings.devices):
        raise UserError(
            "On a cluster the config must give `machine` and `devices`, since this node cannot see the "
            "hardware that the jobs get."
        )
    if on_cluster:
        cluster.check(config.settings.cluster)
        cluster.leave_enclosing_job()
    overrides = published(validate(overrides), config)
    words = ["gemmlab", "run"]
    if on_cluster:
        words += ["--workflow-profile", "slurm"]
    if files:
        words += ["--configfile", *map(os.path.relpath, files)]
    if overrides:
        words += ["--config", *(f"{key}={value}" for key, value in overrides.items())]
    return Plan(config, None if on_cluster else survey_for(config), shlex.join(words), forced)


def _spare_records(forced: set[str]) -> None:
    """Snakemake would delete them."""
    if internals.deletes_all_output():
        raise UserError("--delete-all-output would delete the records. To start afresh, use --forceall.")
    for path in map(Path, forced):
        if path.is_file() and {"measurements", "roofs"} & set(path.parts):
            raise UserError(
                f"{path} would be replaced. To measure again beside it, use `--forcerun measure`."
            )


def _shield_python() -> None:
    """Snakemake puts `sys.executable` into shell commands unquoted, which fails in a folder such as "my work"."""
    if (quoted := shlex.quote(sys.executable)) != sys.executable:
        stand_in = Path(".snakemake", f"python-{digest(quoted)}")
        if not stand_in.exists():
            with atomic(stand_in) as scratch:
                scratch.write_text(f'#!/bin/sh\nexec {quoted} "$@"\n')
                scratch.chmod(0o755)
        sys.executable = str(stand_in)


def _end_jobs_with_us() -> None:
    def interrupt(*_: object) -> None:
        Progress.is_interrupted = True
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        raise KeyboardInterrupt

    os.environ[MAIN_PROCESS] = str(os.getpid())
    # A job that got the Ctrl-C itself would print a traceback with all its pickled params.
    shell.prefix("set -euo pipefail; trap '' INT;")
    signal.signal(signal.SIGINT, interrupt)


def _lock(folder: Path) -> None:
    """Unlike Snakemake's own lock, this one ends with its process, however that ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = os.open(folder / ".lock", os.O_CREAT | os.O_RDWR, 0o666)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(f"Another run is writing to {folder}. Wait for it to end.") from None
    except OSError as error:  # some NFS and Lustre mounts, each with a code of its own
        print(f"{folder} cannot be locked ({error.strerror}), so start no second run in it.", file=sys.stderr)


def _sum_up(plan: Plan, progress: Progress) -> None:
    if progress.is_complete and plan.report_stamp.exists():
        from gemmlab.records.store import load_run
        from gemmlab.records.table import results_table
        from gemmlab.report.terminal import print_summary

        with suppress(SystemExit):  # what a closed pipe becomes, as after `| head`
            run = load_run(plan.folder)
            print_summary(results_table(run), plan.folder, freshness(plan, run))
    elif progress.has_started and not progress.is_complete:
        print("The run did not finish. The same command goes on from here.", file=sys.stderr)
