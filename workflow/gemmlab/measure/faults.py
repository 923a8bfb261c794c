"""Tell the machine's faults from a kernel's. A row that failed by one is measured again by the next run."""

import errno
import os
import tempfile
from pathlib import Path

ROOM = 2**22  # bytes that any build needs

_CODES = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.EROFS),
    *(errno.ENOMEM, errno.EAGAIN, errno.ENFILE, errno.EMFILE),
)
_SIGNS = (
    *map(os.strerror, _CODES),
    *("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGXCPU", "SIGXFSZ", "File size limit exceeded"),
    *("signal terminated program", "memory exhausted", "out of memory allocating", "Unable to allocate"),
    *("OutOfMemoryError", "cudaErrorMemoryAllocation", "cudaErrorDevicesUnavailable", "ECCUncorrectable"),
)


def is_the_machines(said: str) -> bool:
    return any(sign in said for sign in _SIGNS)


def why_unwritable(scratch: Path) -> str:
    """A worker that could not write may not even have said so."""
    try:
        with tempfile.TemporaryFile(dir=scratch) as file:
            os.posix_fallocate(file.fileno(), 0, ROOM)
    except OSError as error:
        return f". TMPDIR has no room: {error.strerror}"
    return ""
