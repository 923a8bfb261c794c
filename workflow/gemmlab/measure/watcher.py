"""Beside the worker: note each file that it, or any process that it starts, reads, misses or writes."""

import errno
import os
import re
import socket
import stat
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from gemmlab.measure import syscalls
from gemmlab.measure.notes import (
    LOOK_AGAIN,
    LOOK_AWAY,
    OPENED,
    PROGRAM,
    REPLACED,
    UNSEEN,
    WRITTEN,
    Ignored,
    Notes,
)
from gemmlab.measure.syscalls import SystemCall
from gemmlab.system.paths import is_installed
from gemmlab.toolchains.cache import ENVIRONMENT, state_of

# These take a folder's descriptor before each path.
_FROM_A_FOLDER = {
    *("openat", "openat2", "newfstatat", "statx", "faccessat", "faccessat2", "readlinkat", "execveat"),
    *("mkdirat", "linkat", "renameat", "renameat2"),
}
_WORDS = LOOK_AWAY.encode(), LOOK_AGAIN.encode()
_SYSTEM_SOCKETS = ("/run/", "/var/run/", "/tmp/nvidia-mps/", "/tmp/.X11-unix/")
_THROUGH_PROC = re.compile(r"/(?:proc/(?:self|thread-self|\d+)|dev)/(cwd/|root/|fd/|environ$)")
_NOT_THE_CALLS_FAULT = (errno.EACCES, errno.EPERM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENOMEM)


class Watcher:
    """`ignored` are folders that gemmlab itself reads in the worker."""

    def __init__(self, notes: Notes, scratch: Path, ignored: list[Path]) -> None:
        self._ours = ("/proc/self/task", "/proc/stat", *(str(each.absolute()) for each in ignored))
        self._notes, self._scratch, self._ignored = notes, f"{scratch}/", Ignored([scratch, *ignored])
        self.is_paused = False
        self._unwatched: set[int] = set()  # the threads that are checking a cached build's files
        self.has_missed = False  # any call
        self.stops = Counter[str]()  # by path, of those that may be a kernel's
        self._socket, self.other_end = socket.socketpair()
        self._thread = threading.Thread(target=syscalls.listen, args=(self._socket, self._hear), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _hear(self, call: SystemCall) -> None:
        try:
            if "access" in call.name and (word := call.memory(call.name != "access", 32)).startswith(_WORDS):
                (self._unwatched.add if word.startswith(_WORDS[0]) else self._unwatched.discard)(call.thread)
            elif not (self.is_paused or call.thread in self._unwatched):
                self._follow(call)
        except (OSError, ValueError, OverflowError) as error:  # else a bad argument, or its process has ended
            self.has_missed |= getattr(error, "errno", None) in _NOT_THE_CALLS_FAULT

    def _follow(self, call: SystemCall) -> None:
        if call.name == "connect":
            return self._connect(call)
        if call.name == "io_uring_setup":  # which opens files without a system call
            return self._note(UNSEEN)
        is_relative = call.name in _FROM_A_FOLDER
        place, folder = (1, 0) if is_relative else (0, None)
        path = self._real(call, call.path(place, folder))
        if call.name == "readlink" and f"{path}/".startswith("/usr/") and not os.path.islink(path):  # noqa: PTH114
            return None  # gcc asks of each part of each system header's path, thousands of times for C++
        if not path.startswith(self._ours):
            self.stops[path] += 1
        if call.name.startswith(("open", "exec", "link", "rename")):
            self._write(path, OPENED)
        if call.name.startswith("open"):
            flags = call.arguments[place + 1]
            self._open(path, int.from_bytes(call.memory(2, 8), sys.byteorder) if "2" in call.name else flags)
        elif call.name == "creat":
            self._write(path, REPLACED)
        elif call.name.startswith("mkdir"):
            self._make(path)
        else:
            self._read(path)
        if call.name.startswith(("rename", "link")) and os.path.lexists(path):
            target = call.path(3, 2) if is_relative else call.path(1)
            if call.name.startswith("link") or (call.name == "renameat2" and call.arguments[4] & 0xFF):
                self._make(target)
            else:
                self._write(target, REPLACED)
        elif call.name.startswith("execve"):
            self._start(path)
        elif call.name == "chdir":
            self._enter(path)

    def _real(self, call: SystemCall, path: str) -> str:
        """A way through /proc, or through a link in the scratch folder, may lead to any file."""
        if through := _THROUGH_PROC.match(path):
            if through[1] == "environ":
                self._note(ENVIRONMENT)
            real = os.path.realpath(f"/proc/{call.thread}/{path[through.start(1) :]}")
            return "" if real.endswith(" (deleted)") else real  # such as a library that is only in memory
        if path.startswith(self._scratch):
            return os.path.realpath(path)
        return re.sub(r"(/\.?)+(?=/|$)", "", path) or path[:1]

    def _open(self, path: str, flags: int) -> None:
        if flags & os.O_EXCL:
            return self._make(path)
        if flags & os.O_TRUNC:
            return self._write(path, REPLACED)
        if not flags & os.O_WRONLY and self._read(path):
            with suppress(OSError):
                if stat.S_ISFIFO(Path(path).stat().st_mode):
                    self._note(UNSEEN)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._write(path, WRITTEN)
        elif os.path.isdir(path):  # noqa: PTH112  # Path's raises
            self._enter(path)
            if not flags & os.O_PATH:
                self._read(f"{path}/")

    def _make(self, path: str) -> None:
        """The call fails if something is there, which then counts as ever."""
        if os.path.lexists(path):
            self._read(path)
        else:
            self._write(path, REPLACED)

    def _enter(self, folder: str) -> None:
        """Paths that start in it will come without the links that led there."""
        for parent in Path(folder).parents:
            if parent.is_symlink():
                self._read(str(parent))

    def _start(self, program: str) -> None:
        self._note(PROGRAM)
        if not is_installed(path := Path(program)) and path.is_file():
            with path.open("rb") as file:
                if file.read(2) == b"#!":  # even as a compiler, a script may go by any variable
                    self._note(ENVIRONMENT)

    def _connect(self, call: SystemCall) -> None:
        address = call.memory(1, min(call.arguments[2] & 0xFFFF, 128))
        family, name = (
            int.from_bytes(address[:2], sys.byteorder),
            os.fsdecode(address[2:].partition(b"\0")[0]),
        )
        if family in (socket.AF_INET, socket.AF_INET6):
            self._note(UNSEEN)
        elif family == socket.AF_UNIX and name and not name.startswith(_SYSTEM_SOCKETS):
            path = call.absolute(name)
            if self._read(path) and Path(path).exists():
                self._note(UNSEEN)

    def _read(self, path: str) -> bool:
        if counts := bool(path) and path not in self._ignored:
            self._note(path, state_of(path))
        return counts

    def _write(self, path: str, how: str) -> None:
        if path and path not in self._ignored:
            self._note(path, how)

    def _note(self, name: str, state: str = "") -> None:
        self._notes.add(name, state, is_watched=True)
