"""All that gemmlab uses of Snakemake beyond its documentation. The tests fail if any of it goes."""

import functools
import io
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple


class Invocation(NamedTuple):
    """How Snakemake was started."""

    configfiles: list[Path]
    overrides: dict[str, Any]  # --config
    is_main: bool
    is_cluster_job: bool  # on a node, reading the Snakefile anew
    is_dry_run: bool
    is_verbose: bool
    is_quiet: bool


def invocation(workflow: Any) -> Invocation:
    output = workflow.output_settings
    return Invocation(
        list(workflow.overwrite_configfiles),
        dict(workflow.config_settings.config),
        *(workflow.is_main_process, workflow.remote_exec, output.dryrun, output.verbose, bool(output.quiet)),
    )


@functools.cache
def _options() -> Any:
    """With those of the profiles. The workflow learns some only after the Snakefile is read."""
    from snakemake.cli import parse_args

    with redirect_stderr(io.StringIO()):  # it names the profiles again
        return parse_args(sys.argv[1:])[1]


def forced() -> set[str]:
    """The rules and files that are to be made although they are there. With --forceall, the rules that measure."""
    options = _options()
    named = {*(options.forcerun or ()), *(options.targets if options.force or options.forceall else ())}
    return set(map(str, named)) | ({"measure", "roofs"} if options.forceall else set())


def report_file() -> Path | None:
    """Where Snakemake is to write its own report."""
    return Path(name) if (name := _options().report) else None


def deletes_all_output() -> bool:
    return bool(_options().delete_all_output)


def submits_jobs(workflow: Any) -> bool:
    has_jobs = workflow.resource_settings.nodes is not None  # a cluster needs --jobs
    return has_jobs and _options().executor not in (None, "local", "dryrun", "touch")


def options_that_overlap_jobs(workflow: Any) -> list[str]:
    settings = workflow.resource_settings
    given = {
        "--max-threads": (settings.max_threads or settings.cores) < settings.cores,
        "--set-threads": settings.overwrite_threads,
    }
    return [option for option in given if given[option]]


def count_cores(workflow: Any) -> None:
    """With --jobs, which many have in their profile, the scheduler would take the cores to be unlimited."""
    scheduler = workflow.scheduler
    scheduler.resources["_cores"] = scheduler.global_resources["_cores"] = workflow.cores


def place_of(option: str) -> str:
    """Where the user has given an option that is in force."""
    from snakemake.cli import get_argument_parser

    typed = get_argument_parser().parse_args(sys.argv[1:])
    if getattr(typed, option.removeprefix("--").replace("-", "_")):
        return "the command"
    profiles = " or ".join(map(str, [*(typed.profile or []), typed.workflow_profile or "profiles/default"]))
    return f"the Snakemake profile {profiles}"


def stop_rate_limiter(workflow: Any) -> None:
    """It would wake the scheduler every second for each job so far, on the cores that are being timed."""
    if workflow.scheduler.job_rate_limiter:
        workflow.scheduler.job_rate_limiter = None
