"""The life of a Snakemake process: hold the run's folder, plan, and say how it went.

It all starts while the Snakefile is read, since a module's `onstart` never runs and a user's would replace ours.
"""

import atexit
import fcntl
import os
import pickle
import shlex
import signal
import sys
import uuid
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from snakemake.shell import shell

from gemmlab.errors import UserError, exit_on_mistake
from gemmlab.pipeline import cluster, internals
from gemmlab.pipeline.given import Given, given
from gemmlab.pipeline.outputs import check_outputs
from gemmlab.pipeline.plan import Plan
from gemmlab.pipeline.progress import Progress
from gemmlab.pipeline.published import published
from gemmlab.pipeline.steps import MAIN_PROCESS
from gemmlab.storage import atomic, digest, ledger, write_bytes
from gemmlab.study.config.files import layered
from gemmlab.study.config.model import resolve
from gemmlab.study.config.schema import validate
from gemmlab.study.plan import survey_for
from gemmlab.system.allowance import unbind
from gemmlab.system.paths import LOCAL_CONFIG, SNAKEFILE
from gemmlab.system.startup import import_seaborn_without_scipy

_PLANS = "GEMMLAB_MAIN_PLANS"
_SCRATCH = Path(".snakemake/gemmlab")
# With any of these options, Snakemake runs no job.
_LOOKING = (
    *("dryrun", "touch", "dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "lint"),
    *("list_rules", "list_target_rules", "list_changes", "list_untracked", "unlock"),
)

_opened: list[tuple[Given | None, Plan]] = []  # each `use rule` reads a module's Snakefile anew
_progress = Progress()


def open_plan(workflow: Any, config: dict[str, Any]) -> Plan:
    options, study = internals.options(workflow), None
    unbind()
    with exit_on_mistake():
        _shield_python()
        if not options.is_main:
            # A job must not see a config that was edited while it waited.
            plan: Plan = pickle.loads(Path(os.environ[_PLANS].splitlines()[len(_opened)]).read_bytes())
        else:
            study = given(config, options)
            earlier = [plan for other, plan in _opened if other == study]
            plan = earlier[0] if earlier else _start(workflow, study, options)
            os.environ[_PLANS] = "\n".join(str(_pickle_of(each)) for _, each in [*_opened, (study, plan)])
    _opened.append((study, plan))
    return plan


def reminder(plan: Plan) -> Path:
    """A file that is newer than the run's for as long as those are not known to be good.

    Snakemake would else be content with the files of an earlier run, as it makes no missing stamp for its own sake.
    """
    return _SCRATCH / f"outdated.{digest(plan.folder)}"


def check_paths(plan: Plan, table_stamp: str) -> None:
    with exit_on_mistake():
        if Path(table_stamp) != plan.table_stamp:
            raise UserError("A module's `prefix` cannot move a run. Set `results` in its config instead.")


def _start(workflow: Any, study: Given, options: Namespace) -> Plan:
    if not any(study) and Path(options.main_snakefile).resolve() != Path(SNAKEFILE):
        raise UserError(
            f"There is no {LOCAL_CONFIG} in {Path.cwd()}. Name a config with `configfile:` before gemmlab's rules."
        )
    if options.all_temp:
        raise UserError("--all-temp would delete the records.")
    names = {internals.renamed(workflow, rule): rule for rule in Progress.RULES}
    forced = {rule for name, rule in names.items() if options.forceall or name in (options.forcerun or ())}
    only_reports = options.report and not options.report_after_run
    executes = not only_reports and not any(getattr(options, name) for name in _LOOKING)
    if options.report:
        ledger.check([Path(options.report)])
        atexit.register(ledger.enter_single, Path(options.report))

    def claim(folder: Path) -> None:
        if any(folder.resolve() == other.folder.resolve() for _, other in _opened):
            raise UserError(f"Two modules would write to {folder}. Give each its own `machine` or `results`.")
        if executes:
            _lock(folder)

    on_cluster = options.executor not in (None, "local", "dryrun", "touch")
    plan = _make_plan(study, on_cluster, forced, claim)
    for _, other in _opened:  # only one rule may offer a problem's files
        if other.config.results == plan.config.results:
            plan.inputs = {name: inputs for name, inputs in plan.inputs.items() if name not in other.inputs}
    if only_reports:
        plan.unmade |= plan.standing  # so that it shows their jobs
    if plan.paper_files and not plan.paper_stamp.exists():
        _check_paper(plan)
    for damage in dict.fromkeys(plan.damaged):
        print(damage, "It is measured again.", file=sys.stderr)

    write_bytes(reminder(plan), uuid.uuid4().bytes)  # Snakemake overlooks a newer file of the same content
    if plan.verdict_stamp.exists():
        os.utime(reminder(plan), (1, 1))
    elif executes:
        check_outputs(plan)
    if executes and not options.delete_all_output:
        write_bytes(_pickle_of(plan), pickle.dumps(plan))
        _progress.follow(plan, names, workflow, options)
        if plan.host:
            _end_jobs_with_us()
    return plan


def _make_plan(study: Given, on_cluster: bool, forced: set[str], claim: Callable[[Path], None]) -> Plan:
    config = resolve(layered(*study))
    if on_cluster and (not config.settings.machine or "auto" in config.settings.devices):
        raise UserError(
            "On a cluster the config must give `machine` and `devices`, since this node cannot see the "
            "hardware that the jobs get."
        )
    if on_cluster:
        cluster.check(config.settings.cluster)
        cluster.leave_enclosing_job()
    overrides = published(validate(study.overrides), config)
    words = ["gemmlab", "run"]
    if on_cluster:
        words += ["--workflow-profile", "slurm"]
    if study.files:
        words += ["--configfile", *dict.fromkeys(map(os.path.relpath, study.files))]
    if overrides:
        words += ["--config", *(f"{key}={value}" for key, value in overrides.items())]
    return Plan(config, None if on_cluster else survey_for(config), shlex.join(words), forced, claim)


def _check_paper(plan: Plan) -> None:
    import_seaborn_without_scipy()
    from gemmlab.paper.build import check_paper
    from gemmlab.study.planned import planned_run

    planned = planned_run(plan.manifest, plan.jobs.values(), plan.host)
    check_paper(plan.config.paper, plan.config.figures, planned, plan.stored_runs())


def _pickle_of(plan: Plan) -> Path:
    return (_SCRATCH / f"plan.{digest(plan.folder)}").absolute()


def _shield_python() -> None:
    """Snakemake puts `sys.executable` into shell commands unquoted, which fails in a folder such as "my work"."""
    if (quoted := shlex.quote(sys.executable)) != sys.executable:
        stand_in = _SCRATCH / f"python.{digest(quoted)}"
        if not stand_in.exists():
            with atomic(stand_in) as scratch:
                scratch.write_text(f'#!/bin/sh\nexec {quoted} "$@"\n')
                scratch.chmod(0o755)
        sys.executable = str(stand_in)


def _end_jobs_with_us() -> None:
    def interrupt(*_: object) -> None:
        _progress.is_interrupted = True
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        raise KeyboardInterrupt

    os.environ[MAIN_PROCESS] = str(os.getpid())
    if not internals.has_shell_prefix():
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
