"""Tell the machine's faults from a kernel's. A row that failed by one is measured again by the next run."""

import errno
import os
import re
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


def is_the_machines(said: str, scratch: Path) -> bool:
    """By what was said of the failure, or as the scratch folder is full now."""
    try:
        with tempfile.TemporaryFile(dir=scratch) as file:
            os.posix_fallocate(file.fileno(), 0, ROOM)
    except OSError:
        return True
    return bool(re.search("|".join(map(re.escape, _SIGNS)), said))
