"""What the terminal shows of a run: a line per job, and Snakemake's warnings and errors.

Snakemake's log file keeps every message, and so does the terminal with --verbose or --dry-run.
"""

import errno
import logging
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from gemmlab.pipeline.internals import Invocation
from gemmlab.pipeline.logger import LogHandler
from gemmlab.pipeline.plan import Plan, has_roofs
from gemmlab.records import store
from gemmlab.records.format import Record

_UNCOUNTED = ("all", "by_name", "verdict")
# A script that fails has said why, and its job's line says which one it was. Only their text tells these apart.
_ECHOES = (
    "CalledProcessError in file",
    "Exiting because a job execution failed",
    "At least one job did not complete successfully",
    "output files of rule by_name were not present",  # the job before it has made them
)
_DISK_FULL = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class Progress:
    is_interrupted = False  # by Ctrl-C, which is no job's failure

    def __init__(self, plan: Plan, invocation: Invocation) -> None:
        self._plan = plan
        self._executing = False  # and not listing, drawing the graph or making Snakemake's report
        self._jobs: dict[int, Any] = {}  # Snakemake's message about each that is running
        self._done = self._total = self._faults = 0
        self._shown: set[str] = set()
        self.has_started = False
        self._is_calm, self._is_quiet = not invocation.is_verbose, invocation.is_quiet
        logging.raiseExceptions = False  # on a full disk, each line for the log file would print a traceback
        if not invocation.is_dry_run:
            LogHandler.listeners.append(self._follow)

    @property
    def is_complete(self) -> bool:
        return self._executing and self._done >= self._total and not self._faults

    def _follow(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        self._executing |= event == "workflow_started"
        if not self._executing:
            return True
        if event == "run_info":
            self._total = sum(n for rule, n in record.stats.items() if rule not in (*_UNCOUNTED, "total"))
        elif event == "job_info":
            self._jobs[record.jobid], self.has_started = record, True
        elif event == "job_finished":
            self._finish(self._jobs.pop(record.job_id))
        elif event == "job_error":
            self._fail(record)
        elif record.levelno >= logging.WARNING or record.getMessage().startswith("Nothing to be done"):
            return self._is_news(record) or not self._is_calm
        return not self._is_calm

    def _is_news(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if message in self._shown or any(echo in message for echo in _ECHOES):
            return False
        self._shown.add(message)
        self._faults += getattr(record, "event", None) == "error"
        if cause := next((cause for cause in _DISK_FULL if cause in message), None):
            print(f"gemmlab: Snakemake cannot write its files: {cause}.", file=sys.stderr)
        return not cause

    def _finish(self, job: Any) -> None:
        if job.rule_name not in _UNCOUNTED:
            self._done += 1
            if not self._is_quiet:
                count = f"[{self._done:{len(str(self._total))}}/{self._total}]"
                print(count, self._title(job) + self._outcome(job), file=sys.stderr)

    def _fail(self, error: Any) -> None:
        # Snakemake repeats each error at the end. A failed verdict is for the summary to explain.
        if (
            (job := self._jobs.pop(error.jobid, None))
            and job.rule_name != "verdict"
            and not self.is_interrupted
        ):
            logs = [f"Log: {log}" for log in error.log if Path(log).is_file() and Path(log).stat().st_size]
            lines = [f"Failed: {self._title(job)}.", error.rule_msg, *logs]
            print(*filter(None, lines), sep="\n  ", file=sys.stderr)

    def _title(self, job: Any) -> str:
        if job.rule_name != "measure":
            subject = job.wildcards.get("device") or job.wildcards.get("problem", "").rpartition("-")[0]
            return f"{job.rule_name} {subject}".strip()
        measured = self._plan.jobs[job.wildcards["job"]]
        which = f", round {measured.round}" if self._plan.config.settings.rounds > 1 else ""
        return " ".join(filter(None, [measured.experiment, measured.part, measured.kernel.name])) + which

    def _outcome(self, job: Any) -> str:
        if job.rule_name == "measure":
            rows = store.load(self._plan.records[job.wildcards["job"]], Record).measurements
            return ": " + ", ".join(f"{n} {status}" for status, n in Counter(r.status for r in rows).items())
        if job.rule_name == "roofs" and not has_roofs(self._plan.roofs[job.wildcards["device"]]):
            return f": left out (log: {job.log[0]})"
        return ""
