"""Stop a process and all its descendants at each system call that names a file, by seccomp's user notification.

It needs no privilege, and sees static programs too. See seccomp_unotify(2).
"""

import ctypes
import fcntl
import os
import platform
import re
import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

# Each call's number on x86-64 and on AArch64.
_NUMBERS = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "chdir": (80, 49),
    "execve": (59, 221),
    "execveat": (322, 281),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "link": (86, None),
    "linkat": (265, 37),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "connect": (42, 203),
    "io_uring_setup": (425, 425),
}
# Its column in that table, its AUDIT_ARCH, and the number of seccomp itself.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_COLUMN, _ARCHITECTURE, _SECCOMP = _ARCHITECTURES.get(platform.machine(), (0, 0, 0))
_NAMES = {number: name for name, both in _NUMBERS.items() if (number := both[_COLUMN]) is not None}

_LOAD, _JUMP_IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_KEEP_SPECULATING, _NEW_LISTENER = (
    4,
    8,
)  # before Linux 5.16, a filter would else slow all the process's stores
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_ONE_CORE = 1
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CURRENT_FOLDER, _EMPTY_PATH = -100, 0x1000


class SystemCall(NamedTuple):
    name: str
    thread: int
    arguments: list[int]

    def memory(self, place: int, size: int) -> bytes:
        """What an argument points to. It is cut short where the mapping ends."""
        file = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(file, size, self.arguments[place]) if self.arguments[place] else b""
        finally:
            os.close(file)

    def path(self, place: int, folder: int | None = None) -> str:
        """Absolute, and otherwise as it is spelt. `folder` is the place of a descriptor at which it starts."""
        path = os.fsdecode(self.memory(place, 4096).partition(b"\0")[0])
        return self.absolute(path, folder) if path else ""

    def absolute(self, path: str, folder: int | None = None) -> str:
        if path.startswith("/"):
            return path
        descriptor = _CURRENT_FOLDER if folder is None else ctypes.c_int(self.arguments[folder]).value
        start = "cwd" if descriptor == _CURRENT_FOLDER else f"fd/{descriptor}"
        return f"{os.readlink(f'/proc/{self.thread}/{start}')}/{path}"  # noqa: PTH115


def report_to(watcher: socket.socket) -> bool:
    """Have `listen`, in another process, hear this thread and all that it starts. False if the system has no way."""
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if not _SECCOMP or release < (5, 5):  # which first lets a stopped call go on
        return False
    # A call's number is at 0, its architecture at 4, and its fourth argument at 40. A jump counts what it skips.
    # The C library's fstat is a newfstatat with AT_EMPTY_PATH.
    steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(_NAMES) + 4, _ARCHITECTURE), (_LOAD, 0, 0, 0)]
    steps += [(_JUMP_IF_EQUAL, 0, 2, _NUMBERS["newfstatat"][_COLUMN] or 0), (_LOAD, 0, 0, 40)]
    steps += [(_JUMP_IF_EQUAL, len(_NAMES), len(_NAMES) + 1, _EMPTY_PATH)]
    steps += [(_JUMP_IF_EQUAL, len(_NAMES) - place, 0, number) for place, number in enumerate(_NAMES)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    libc.prctl(*map(ctypes.c_long, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    flags = _KEEP_SPECULATING | _NEW_LISTENER
    if (listener := libc.syscall(*map(ctypes.c_long, (_SECCOMP, _SET_FILTER, flags)), program)) < 0:
        return False
    socket.send_fds(watcher, [b"."], [listener])
    os.close(listener)
    return True


def listen(watched: socket.socket, hear: Callable[[SystemCall], None]) -> None:
    """Each call waits until `hear` has returned. This returns once the socket is shut."""
    for listener in socket.recv_fds(watched, 1, 1)[1]:
        with os.fdopen(listener, "rb", buffering=0):
            with suppress(OSError):  # from Linux 6.6 on, and several times as fast
                fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_ONE_CORE)
            events = select.poll()
            events.register(listener, select.POLLIN)
            events.register(watched, select.POLLIN)
            while events.poll() == [(listener, select.POLLIN)]:
                with suppress(FileNotFoundError, InterruptedError):  # a signal has ended the call
                    fcntl.ioctl(listener, _RECEIVE, request := bytearray(_REQUEST.size))
                    key, thread, _, number, _, _, *arguments = _REQUEST.unpack(request)
                    hear(SystemCall(_NAMES[number], thread, arguments))
                    fcntl.ioctl(listener, _SEND, bytearray(_RESPONSE.pack(key, 0, 0, _CONTINUE)))
