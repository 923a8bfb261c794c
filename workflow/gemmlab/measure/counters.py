"""In the worker: hardware counters of one call. A profiler must start its program, so the call is another process's."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from gemmlab.errors import Unavailable
from gemmlab.measure.case import Case
from gemmlab.measure.environment import python_running
from gemmlab.measure.observed_call import observed_call
from gemmlab.measure.runner import Runner
from gemmlab.records.format import Counters
from gemmlab.runtimes.cuda import ncu

PROFILING_SECONDS = 600.0  # on top of the timeout: ncu replays each launch about ten times
PROFILED_RUNTIMES = ("cuda",)


def read_counters(runner: Runner, case: Case, stem: Path) -> Counters:
    """ncu's report and its output are kept, as `stem` with a suffix."""
    if runner.kernel.runtime not in PROFILED_RUNTIMES:
        raise Unavailable("only CUDA kernels have them")
    profile, log = Path(f"{stem}.ncu-rep"), Path(f"{stem}.ncu.txt")
    with tempfile.TemporaryDirectory() as folder:
        # Plain names, since ncu expands a % in them.
        task, report, output = (Path(folder, name) for name in ("task", "call.ncu-rep", "table"))
        command = [*ncu.command(report, output), *python_running("gemmlab.measure.counters"), str(task)]
        builder = runner.builder
        setup = (
            runner.kernel,
            builder.siblings,
            builder.precision,
            runner.settings,
            runner.cores,
            Path(folder),
        )
        task.write_bytes(pickle.dumps((setup, case)))
        runner.enter("reading the counters", PROFILING_SECONDS)
        with runner.deadline(), runner.recorder.recording(False), log.open("wb") as file:
            status = subprocess.run(command, env=os.environ | ncu.LOCALE, stdout=file, stderr=file).returncode
        table = output.read_text(errors="replace") if output.exists() else ""
        # What the program printed comes first, as ncu's own last word is only that the program failed.
        log.write_text(said := log.read_text(errors="replace") + table)
        ncu.check(status, said, log)
        with suppress(FileNotFoundError):  # ncu writes none without a launch
            shutil.copyfile(report, profile)
        return Counters(ncu.counters(table), str(profile))


def _call_once(task: Path) -> None:
    setup, case = pickle.loads(task.read_bytes())
    runner = Runner(lambda stage: None, *setup)
    with observed_call(runner, case, PROFILING_SECONDS) as (call, _), ncu.profiled():
        runner.wait_for(call)


if __name__ == "__main__":
    gc.enable()
    _call_once(Path(sys.argv[1]))
