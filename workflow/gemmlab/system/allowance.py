"""How many cores and how much memory this process may use: the machine's, or its container's or cluster job's."""

import ctypes
import errno
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import threadpoolctl

from gemmlab.errors import UserError

BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


class Limit(NamedTuple):
    bytes: int
    setter: str = "there is"  # who sets it, as the words before its size
    counts_mapped_files: bool = False

    def __str__(self) -> str:
        return f"{self.setter} {format_bytes(self.bytes)}"


def usable_memory(processes: int = 1) -> Limit:
    """The tightest limit on the memory that this many processes like this one may use together."""
    groups = [*_cgroup_files("memory", "memory.limit_in_bytes"), *_cgroup_files("", "memory.max")]
    limits = [Limit(psutil.virtual_memory().total, "this machine has")]
    limits += [Limit(int(size), "the container or cluster job may use") for size in groups if size.isdigit()]
    own = psutil.Process().memory_info()
    for option, kind, counted in (
        ("-v", resource.RLIMIT_AS, own.vms),
        ("-d", resource.RLIMIT_DATA, getattr(own, "data", 0)),  # Linux alone counts it
    ):
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            # These count addresses, of which libraries and threads hold many that they never use.
            left = max(0, size - max(0, counted - own.rss))
            limits.append(Limit(processes * left, f"`ulimit {option} {size // 1024}` leaves", option == "-v"))
    return min(limits)


@contextmanager
def within_memory() -> Iterator[None]:
    """Name the limit if memory runs out in the block, as it may when an estimate falls short."""
    try:
        yield
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        raise UserError(f"Out of memory: {usable_memory()}. {error}".strip()) from None


def format_bytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def usable_cores() -> int:
    """Those that this process may run on, or as many as its quota of CPU time keeps busy."""
    old = zip(*(_cgroup_files("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period")), strict=True)
    quotas = [*old, *(limit.partition(" ")[::2] for limit in _cgroup_files("", "cpu.max"))]
    allowed = [max(1, int(quota) // int(period)) for quota, period in quotas if quota.isdigit()]
    return min([len(usable_cpus()), *allowed])


def usable_cpus() -> set[int]:
    """The numbers of the CPUs that this process may run on, to all of which it returns the calling thread.

    If the environment asks for binding, OpenMP pins whichever thread loads it, as importing NumPy may do, and
    new threads and processes inherit that one CPU. The others are then known only as OpenMP's places.
    """
    if not hasattr(os, "sched_getaffinity"):
        return set(range(os.cpu_count() or 1))
    cpus = os.sched_getaffinity(0)
    if any(name in os.environ for name in BINDING_VARIABLES) and (places := set(_openmp_places())):
        os.sched_setaffinity(0, cpus | places)
    return os.sched_getaffinity(0)


def unbind() -> None:
    """Let neither this process nor those that it starts be pinned by OpenMP. Workers get a binding of their own."""
    usable_cpus()
    for name in BINDING_VARIABLES:
        os.environ.pop(name, None)


def _openmp_places() -> Iterator[int]:
    for library in threadpoolctl.ThreadpoolController().select(user_api="openmp").lib_controllers:
        for place in range(getattr(library.dynlib, "omp_get_num_places", int)()):  # since OpenMP 4.5
            cpus = (ctypes.c_int * library.dynlib.omp_get_place_num_procs(place))()
            library.dynlib.omp_get_place_proc_ids(place, cpus)
            yield from cpus


def _cgroup_files(controller: str, name: str) -> Iterator[str]:
    """A file of this process's control group and of those above it. Version 2 of cgroups names no controller."""
    for controllers, group in re.findall(r"^\d+:([^:]*):/(.*)$", _read("/proc/self/cgroup"), re.M):
        if controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                yield _read(f"/sys/fs/cgroup/{controller}/{folder}/{name}").strip()


def _read(path: str) -> str:
    return Path(path).read_text() if os.access(path, os.R_OK) else ""
