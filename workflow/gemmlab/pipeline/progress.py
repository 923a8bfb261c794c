"""What the terminal shows of a run: a line per job, Snakemake's warnings and errors, and the summary.

Snakemake's log file keeps every message, and so does the terminal with --verbose. The messages are the events that
Snakemake defines for logger plugins. A filter reads them here, since only the command line could choose a plugin.
"""

import atexit
import errno
import itertools
import logging
import os
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from gemmlab.errors import UserError, exit_on_mistake
from gemmlab.pipeline import internals
from gemmlab.pipeline.plan import Plan, has_roofs
from gemmlab.pipeline.summary import sum_up
from gemmlab.records import store
from gemmlab.records.format import Record

_UNCOUNTED = ("all_results", "by_name", "verdict")
# A command that fails has said why, and its job's message says which one it was. Only their text tells these apart.
_ECHOES = (
    "CalledProcessError in file",
    "Exiting because a job execution failed",
    "At least one job did not complete successfully",
    "were not present when the DAG was created",  # those of `by_name`: the jobs before it have made them
)
_DISK_FULL = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class Progress:
    RULES = ("inputs", "measure", "roofs", "table", "report", "paper_files", *_UNCOUNTED)

    def __init__(self) -> None:
        self.is_interrupted = False  # by Ctrl-C or a mistake, which is no job's failure
        self._plans: list[Plan] = []
        self._ours: dict[str, tuple[str, Plan]] = {}  # by the names that the rules have in the workflow
        self._jobs: dict[int, Any] = {}  # Snakemake's message about each that is running
        self._done = self._total = 0
        self._shown: set[str] = set()
        self._failed: dict[int, str] = {}  # each job's rule
        self._executing = self._has_erred = self._is_only_users = False

    def follow(self, plan: Plan, names: dict[str, str], workflow: Any, options: Namespace) -> None:
        self._ours |= {name: (rule, plan) for name, rule in names.items()}
        self._plans.append(plan)
        if len(self._plans) > 1:
            return
        self._workflow, self._is_quiet = workflow, options.quiet is not None
        logging.raiseExceptions = False  # on a full disk, each line for the log file would print a traceback
        logger.addFilter(self._note)
        for handler in logger.handlers:
            if not options.verbose and getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(lambda record: getattr(record, "is_news", True))
        atexit.register(self._end)  # Snakemake's own hooks miss a run with nothing to do

    def _note(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        self._executing |= event == "workflow_started"
        self._has_erred |= event == "error"
        record.is_news = not self._executing
        is_idle = str(record.msg).startswith("Nothing to be done")
        if is_idle or event == "run_info":
            self._check_inputs()
        if event == "run_info":
            self._total = sum(n for name, n in record.stats.items() if name != "total" and self._counts(name))
            self._is_only_users = not record.stats.keys() & self._ours.keys()
            if self._plans[0].host:
                internals.stop_rate_limiter(self._workflow)
        elif event == "job_info":
            self._jobs[record.jobid] = record
        elif event == "job_finished" and record.job_id in self._jobs:
            self._finish(self._jobs.pop(record.job_id))
        elif event == "job_error":
            record.is_news = self._fail(record)
        elif event == "shellcmd":  # only with --printshellcmds
            record.is_news = bool(getattr(record, "shellcmd", None))
        elif record.levelno >= logging.WARNING or is_idle:
            record.is_news = self._is_news(record.getMessage())
        return True

    def _check_inputs(self) -> None:
        """Snakemake matches paths as text. By any other name, a run's files would be used before it had passed."""
        inputs = [each for each in internals.unmade_inputs(self._workflow) if not self._rule(each[0].name)]
        for (job, file), plan in itertools.product(inputs, self._plans):
            path, run = Path(file).resolve(), plan.folder.resolve()
            is_of_run = path.is_relative_to(run) or run.is_relative_to(path)
            if is_of_run and not internals.waits_for(self._workflow, job, plan.verdict_stamp):
                self.is_interrupted = True
                with exit_on_mistake():
                    raise UserError(
                        f"rule {job.name} takes {file}, and would not wait for the run in {plan.folder} to pass. "
                        'Give it an input such as RUN / "results.csv" too.'
                    )

    def _rule(self, name: str) -> str | None:
        return self._ours[name][0] if name in self._ours else None

    def _counts(self, name: str) -> bool:
        return self._rule(name) not in _UNCOUNTED and internals.has_command(self._workflow, name)

    def _is_news(self, message: str) -> bool:
        if message in self._shown or any(echo in message for echo in _ECHOES):
            return False
        self._shown.add(message)
        if cause := next((cause for cause in _DISK_FULL if cause in message), None):
            print(f"gemmlab: Snakemake cannot write its files: {cause}.", file=sys.stderr)
        return not cause

    def _finish(self, job: Any) -> None:
        self._failed.pop(job.jobid, None)  # in an earlier attempt
        if self._counts(job.rule_name):
            self._done += 1
            if not self._is_quiet:
                count = f"[{self._done:{len(str(self._total))}}/{self._total}]"
                print(count, self._title(job) + self._outcome(job), file=sys.stderr)

    def _fail(self, error: Any) -> bool:
        """Whether Snakemake's own message is to be shown, as it is for the user's rules. It repeats each at the end."""
        if not (job := self._jobs.pop(error.jobid, None)) or self.is_interrupted:
            return False
        self._failed[job.jobid] = job.rule_name
        if self._rule(job.rule_name) not in (None, "verdict"):  # which is for the summary to explain
            logs = [f"Log: {log}" for log in error.log if Path(log).is_file() and Path(log).stat().st_size]
            lines = [f"Failed: {self._title(job)}.", error.rule_msg, *logs]
            print(*filter(None, lines), sep="\n  ", file=sys.stderr)
        return not self._rule(job.rule_name)

    def _title(self, job: Any) -> str:
        rule, plan = self._ours.get(job.rule_name, (None, self._plans[0]))
        if rule == "measure":
            measured = plan.jobs[job.wildcards["job"]]
            words = [measured.experiment, measured.part, measured.kernel.name]
            words[-1] += f", round {measured.round}" if plan.config.settings.rounds > 1 else ""
        elif rule:
            words = [rule, job.wildcards.get("device") or job.wildcards.get("problem", "").rpartition("-")[0]]
        else:
            words = [job.rule_name, *job.wildcards.values()]
        study = plan.folder.name if rule and len(self._plans) > 1 else ""
        return " ".join(filter(None, [study, *words]))

    def _outcome(self, job: Any) -> str:
        rule, plan = self._ours.get(job.rule_name, (None, self._plans[0]))
        if rule == "measure":
            rows = store.load(plan.records[job.wildcards["job"]], Record).measurements
            return ": " + ", ".join(f"{n} {status}" for status, n in Counter(r.status for r in rows).items())
        if rule == "roofs" and not has_roofs(plan.roofs[job.wildcards["device"]]):
            return f": left out (log: {job.log[0]})"
        return ""

    def _end(self) -> None:
        unexplained = [name for name in self._failed.values() if self._rule(name) != "verdict"]
        has_ended = self._executing and not self.is_interrupted and (self._failed or not self._has_erred)
        if has_ended and not self._is_only_users:
            for plan in self._plans:
                sum_up(plan)
        if self._has_erred and (users := [name for name in unexplained if not self._rule(name)]):
            print(f"The workflow failed in rule {', '.join(dict.fromkeys(users))}.", file=sys.stderr)
        elif self._total and self._has_erred and (unexplained or not self._failed):
            print("The run did not finish. The same command goes on from here.", file=sys.stderr)
