"""All that gemmlab uses of Snakemake beyond its manual. `make test-snakemake` tries it on the oldest and the newest."""

import functools
import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import Any

from snakemake.cli import parse_args, parse_config
from snakemake.shell import shell

# Every job takes one of the slots that --jobs counts, whatever its threads. So one that takes all runs by itself.
EVERY_SLOT = {"_nodes": sys.maxsize}


def options(workflow: Any) -> Namespace:
    """The command's options, with those of the profiles. The workflow learns most only after the Snakefile is read."""
    given = vars(_parsed(workflow.rundir))
    on_command = [Path(workflow.rundir, name) for name in given["configfile"] or ()]
    return Namespace(
        **given | {"configfile": on_command, "config": parse_config(given["config"])},
        is_main=workflow.is_main_process,
        main_snakefile=workflow.main_snakefile,
        in_snakefile=list(map(Path, workflow.configfiles[len(on_command) :])),
    )


@functools.cache
def _parsed(folder: str) -> Any:
    with chdir(folder), redirect_stderr(io.StringIO()):  # it names the profiles again
        return parse_args(sys.argv[1:])[1]


def renamed(workflow: Any, rule: str) -> str:
    """The name that a rule gets in the module that is being read."""
    return str(workflow.modifier.modify_rulename(rule))


def has_command(workflow: Any, rule: str) -> bool:
    return not workflow.get_rule(rule).norun


def unmade_inputs(workflow: Any) -> Iterator[tuple[Any, str]]:
    """Each job, with each of its inputs that Snakemake takes as it finds it."""
    made = {file for job in workflow.dag.jobs for file in job.output}
    return ((job, file) for job in workflow.dag.jobs for file in job.input if file not in made)


def waits_for(workflow: Any, job: Any, file: Path) -> bool:
    return any(str(file) in each.input for each in workflow.dag.bfs(workflow.dag.dependencies, job))


def has_shell_prefix() -> bool:
    return bool(getattr(shell, "_process_prefix", True))


def stop_rate_limiter(workflow: Any) -> None:
    """It would wake the scheduler every second for each job so far, on the cores that are being timed."""
    workflow.scheduler.job_rate_limiter = None
