"""Start a worker, talk to it, and turn whatever way it ends into a failure."""

import copy
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec
import psutil

from gemmlab.catalog import Kernel
from gemmlab.measure.dependencies import MACHINES_FAULT, Dependencies
from gemmlab.measure.environment import child_environment, python_running, unlimited_threads
from gemmlab.measure.faults import is_the_machines, why_unwritable
from gemmlab.measure.notes import UNSEEN, Notes
from gemmlab.measure.runner import Stage
from gemmlab.measure.watcher import Watcher
from gemmlab.model import Precision, Setup, Status
from gemmlab.records.format import Settings
from gemmlab.runtimes.cpu.threads import choose_cores
from gemmlab.system.lifetime import scratch_folder
from gemmlab.toolchains.cache import UNKNOWN

Failure = tuple[Status, str]

_NOT_THE_KERNELS = ("energy", "counters", "roofs")  # steps whose reads are a profiler's or a benchmark's


class Supervisor:
    """Keeps a worker for one kernel, and starts a new one after any failure, which may have damaged it."""

    def __init__(
        self,
        kernel: Kernel,
        siblings: Mapping[str, Kernel],
        precision: Precision,
        settings: Settings,
        log: Path,
        inputs: Iterable[Path] = (),
        variables: Mapping[str, str] = {},
    ) -> None:
        """`inputs` are the folders of the matrices. The worker gets `variables` besides the usual ones."""
        self._kernel, self._siblings, self._precision = kernel, siblings, precision
        self._settings, self._log, self._setup = settings, log, Setup()
        self._inputs, self._variables = list(inputs), dict(variables)
        self.is_watched = True
        self.dependencies = Dependencies(kernel, siblings)
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def stops_in(self, stage: str) -> int:
        """How often the watcher has held up the worker for one file in this stage, if that is its present one."""
        return max(self._watcher.stops.copy().values(), default=0) if self._stage.name.endswith(stage) else 0

    def count_threads(self) -> int:
        if self._process:
            with suppress(psutil.Error):
                return psutil.Process(self._process.pid).num_threads()
        return 0

    def has_openmp(self) -> bool:
        if self._process:
            with suppress(OSError):
                return bool(re.search(rb"/lib[gi]?omp", Path(f"/proc/{self._process.pid}/maps").read_bytes()))
        return False

    def with_threads(self, count: int) -> "Supervisor":
        """One with a worker of its own, which may have more threads than cores. It shares the dependencies."""
        other = copy.copy(self)
        other._process, other._setup = None, self._setup._replace(threads=count)
        other._variables = self._variables | unlimited_threads(count)
        return other

    def set_up(self, setup: Setup) -> None:
        """Libraries read the number of threads once, as they load, so another setup takes another worker."""
        if setup != self._setup:
            self.close()
            self._setup = setup

    def ask(self, step: str, *arguments: object) -> tuple[Any, Failure | None]:
        """The worker's answer, which is None if it ended without one, and how the step failed, if it did."""
        self.tell(step, *arguments)
        return self.answer()

    def tell(self, step: str, *arguments: object) -> None:
        self.start()
        self._watcher.is_paused = step in _NOT_THE_KERNELS
        with suppress(OSError):  # the answer says why
            self._connection.send((step, arguments))

    def answer(self) -> tuple[Any, Failure | None]:
        try:
            while isinstance(message := self._receive(), Stage):
                self._stage, self._watcher.stops = message, Counter()
            answer, failure = message
        except (EOFError, OSError):
            answer, failure = None, self._post_mortem()
        if failure and failure[0] != "skipped":
            failure = failure[0], failure[1] + why_unwritable(self._scratch)
        if failure and is_the_machines(f"{failure[1]}\n{self._last_of_log()}"):
            self.dependencies.add(MACHINES_FAULT, UNKNOWN)
        if failure and failure[0] != "skipped":
            self.close()
        return answer, failure

    def close(self) -> None:
        if self._process:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # also those that it has orphaned
            self._process.communicate()
            self._connection.close()
            was_watched, self.is_watched, self._process = self.is_watched, True, None
            with self._resources:
                if was_watched:
                    self.dependencies.read(self._notes.read(), self._scratch, bool(self._setup.compiler))
                if self._watcher.has_missed:
                    self.dependencies.add(UNSEEN)

    def restart_unwatched(self) -> None:
        """For timing a kernel that opens files in its calls. The next worker after this one is watched again."""
        self.close()
        self.is_watched = False
        self.start()

    def start(self) -> None:
        """Unless it is running. This does not wait for it."""
        if self._process:
            return
        settings = msgspec.structs.replace(
            self._settings, threads=self._setup.threads or self._settings.threads
        )
        kernel, variables = self._kernel.built_with(self._setup)
        cores = choose_cores(settings.threads)
        self._resources = ExitStack()
        self._scratch = self._resources.enter_context(scratch_folder()).resolve()
        self._notes = self._resources.enter_context(closing(Notes(self._scratch)))
        self._watcher = Watcher(self._notes, self._scratch, self._inputs)
        self._resources.callback(self._watcher.close)
        watcher = self._watcher.other_end
        self._stage = Stage("starting", self._settings.timeout)
        ours, theirs = socket.socketpair()
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with theirs, watcher, self._log.open("ab") as log:
            self._log_start = log.tell()
            sockets = [theirs.fileno(), *([watcher.fileno()] if self.is_watched else [])]
            self._process = subprocess.Popen(
                [*python_running("gemmlab.measure.worker"), *map(str, sockets)],
                env=child_environment(cores, self._scratch) | variables | self._variables,
                stdin=subprocess.PIPE,  # never written to: it closes when this process ends
                stdout=log,
                stderr=log,
                pass_fds=sockets,
                process_group=0,
            )
        self._connection = Connection(ours.detach())
        with suppress(ConnectionError):  # the first `ask` reports it
            self._connection.send((kernel, self._siblings, self._precision, settings, cores, self._scratch))

    def _receive(self) -> Any:
        assert self._process
        # A process that the kernel started may keep the socket open after the worker has gone.
        while not self._connection.poll(0.5):
            if self._process.poll() is not None and not self._connection.poll():
                raise EOFError
        return self._connection.recv()

    def _post_mortem(self) -> Failure:
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=30)
        if self._stage.fault:
            return "wrong", f"{self._stage.name}: {self._stage.fault}"
        code = self._process.returncode
        if code == -signal.SIGALRM:
            return "timeout", f"{self._stage.name}: it did not return within {self._stage.timeout:g} s"
        if code == -signal.SIGKILL:
            cause = "it was killed (SIGKILL), most likely for running out of memory"
        elif code is not None and code < 0:
            cause = f"it crashed ({signal.Signals(-code).name}, {signal.strsignal(-code)})"
        else:
            cause = f"it ended the process with exit status {code}{self._last_words() if code else ''}"
        return "error", f"{self._stage.name}: {cause}"

    def _last_words(self) -> str:
        line = self._last_of_log()[-300:].strip().rpartition("\n")[2]
        return line and f": {line}"

    def _last_of_log(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - 2**12))
            return log.read().decode(errors="replace")
