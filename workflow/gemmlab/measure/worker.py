"""The child process that a kernel runs in. It takes the steps that its supervisor asks for, and answers each."""

import faulthandler
import gc
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from gemmlab.errors import BuildError, Skip, Unavailable
from gemmlab.measure.conformance import Conformance
from gemmlab.measure.counters import read_counters
from gemmlab.measure.energy import measure_energy
from gemmlab.measure.notes import UNSEEN
from gemmlab.measure.probes import find_caveat
from gemmlab.measure.runner import Runner, Wrong
from gemmlab.measure.slowdowns import time_probes
from gemmlab.measure.syscalls import report_to
from gemmlab.measure.trial import Trial
from gemmlab.model import Status
from gemmlab.system.lifetime import die_with_input
from gemmlab.system.paths import is_installed
from gemmlab.toolchains.builder import MISSING_FILE
from gemmlab.toolchains.cache import UNKNOWN

_OBSERVERS: dict[str, Callable[..., object]] = {"energy": measure_energy, "counters": read_counters}


def serve(connection: Connection, watcher: socket.socket | None = None) -> None:
    runner = Runner(connection.send, *connection.recv())
    if watcher and report_to(watcher):
        runner.builder.watching = runner.recorder.watching
    else:
        runner.recorder.note(UNSEEN)
    trial = None
    while True:
        step, arguments = connection.recv()
        answer: object = None
        failure = None
        try:
            if step == "roofs":
                answer = runner.roofs()
            elif step == "rest":
                runner.device.rest()
            elif step == "build":
                runner.build(*arguments)
            elif step == "threads":
                problem, params, *others = arguments
                Conformance(runner, problem, params).check_threads(*others)
            elif step == "probe":
                trial = None
                answer = find_caveat(runner, *arguments)
            elif step == "time probes":
                trial = None
                answer = time_probes(runner, *arguments)
            elif step in _OBSERVERS:
                trial = None
                answer = _observe(step, runner, arguments)
            elif step == "open":
                trial = None
                gc.collect()  # the last case's buffers go before the next one's come
                trial = Trial(runner, *arguments)
            else:
                getattr(trial, step)(*arguments)
        except BaseException as error:  # sys.exit() too, which would wait for the kernel's threads
            failure = _explain(error, runner)
        if step not in ("sample", "rest"):
            runner.recorder.note_libraries()
        connection.send((trial.result if trial else answer, failure))


def _observe(name: str, runner: Runner, arguments: tuple[object, ...]) -> object:
    try:
        return _OBSERVERS[name](runner, *arguments)
    except Unavailable as reason:
        return reason


def _explain(error: BaseException, runner: Runner) -> tuple[Status, str]:
    # A kernel may turn a failed import into a Skip, or into an error of its own.
    for cause in (error, error.__context__):
        if isinstance(cause, ImportError) or (
            type(cause) is OSError and cause.errno is None
        ):  # as from dlopen
            runner.recorder.note(MISSING_FILE, UNKNOWN)
    if isinstance(error, Skip):
        return "skipped", str(error) or "the kernel skipped it, and gave no reason"
    if isinstance(error, Wrong):
        return "wrong", f"{runner.stage.name}: {error}"
    if isinstance(error, BuildError):
        return "error", str(error)
    traceback.print_exc()
    summary = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    if isinstance(error, MemoryError):
        summary = f"out of memory ({summary})"
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame for frame in frames if frame.filename.startswith("/") and not is_installed(Path(frame.filename))
    ]
    place = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    return "error", f"{runner.stage.name}: {summary}{place}"


if __name__ == "__main__":
    die_with_input()
    gc.freeze()  # each case starts with a collection, which need not go through our modules
    gc.enable()
    faulthandler.enable()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # each load of a kernel keeps one open
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2**16), most_files))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(OSError):  # if memory runs out, this process is the one to go
        Path("/proc/self/oom_score_adj").write_text("1000")
    serve(Connection(int(sys.argv[1])), *(socket.socket(fileno=int(each)) for each in sys.argv[2:]))
