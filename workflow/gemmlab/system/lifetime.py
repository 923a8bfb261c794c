"""Make processes and scratch folders end with the one that started them, however that one ends."""

import ctypes
import fcntl
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG = 1
_IN_USE = ".gemmlab-scratch"  # in a scratch folder: the file that its process keeps locked


def die_with_parent(parent: int) -> None:
    """Done by Linux, so it also works while a kernel's endless loop holds the interpreter."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def die_with_input() -> None:
    """The same for the whole group that this process leads, when the parent's pipe to its input closes."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def die_with(ancestor: int) -> None:
    """For a job of Snakemake's, which has a shell in between."""

    def watch() -> None:
        while any(parent.pid == ancestor for parent in psutil.Process().parents()):
            time.sleep(0.5)
        for child in psutil.Process().children(recursive=True):
            child.kill()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def scratch_folder(kind: str = "", stays: Callable[[Path], bool] = lambda folder: False) -> Iterator[Path]:
    """A temporary folder. If its process is killed, the next one that makes such a folder removes it."""
    remove_abandoned_folders()
    folder = Path(tempfile.mkdtemp(prefix=f"gemmlab-{kind}-" if kind else "gemmlab-"))
    with (folder / "lock").open("wb") as lock:
        with suppress(OSError):  # without locks, nobody can tell that it is abandoned
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "lock").rename(folder / _IN_USE)
        try:
            yield folder
        finally:
            if stays(folder):
                (folder / _IN_USE).unlink(missing_ok=True)
            else:
                shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_folders() -> None:
    with suppress(OSError):
        for mark in list(Path(tempfile.gettempdir()).glob(f"gemmlab-*/{_IN_USE}")):
            with suppress(OSError), mark.open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if mark.parent.stat().st_uid == os.geteuid():
                    shutil.rmtree(mark.parent)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP end the block as an exception does, so that it tidies up. nohup's choice stands."""
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
