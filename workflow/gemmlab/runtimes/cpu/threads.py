"""Choose the cores that a kernel gets, and keep its threads on them."""

import functools
import os
import platform
import threading
import time
import zlib

import psutil

from gemmlab.runtimes.cpu import load, topology
from gemmlab.system.allowance import usable_cores, usable_cpus

_WATCH_SECONDS = 0.1


def choose_cores(threads: int) -> list[int]:
    """From the CPUs that this process may use: one of each fast core, then of each slow one, then their siblings."""
    cpus, slow = usable_cpus(), topology.efficiency_cpus()
    cores = topology.cores_of(cpus)
    if (quota := usable_cores()) < len(cpus):
        # Containers with only a quota all see the same CPUs. Each starts at a place of its own, and avoids busy ones.
        start = zlib.crc32(platform.node().encode()) % max(1, len(cores) // quota) * quota
        cores = sorted(cores[start:] + cores[:start], key=lambda core: not _busy_cpus().isdisjoint(core))
    ranks = {cpu: (sibling, cpu in slow) for core in cores for sibling, cpu in enumerate(core)}
    return sorted(ranks, key=ranks.__getitem__)[:threads]


@functools.cache  # kernels that take turns get the same cores
def _busy_cpus() -> set[int]:
    before = load.cpu_seconds(load.IDLE)
    time.sleep(_WATCH_SECONDS)
    after = load.cpu_seconds(load.IDLE)
    return {cpu for cpu in after if after[cpu] - before.get(cpu, 0) < _WATCH_SECONDS / 2}


def pin_threads(cores: list[int]) -> None:
    # OpenBLAS has no setting for this. Its threads started when NumPy was imported, and are the only ones.
    main = threading.get_native_id()
    workers = [thread.id for thread in psutil.Process().threads() if thread.id != main]
    for thread, core in zip(workers, cores[1:], strict=False):
        os.sched_setaffinity(thread, {core})
    # OpenMP drops the places that lie outside this mask, and then pins the main thread itself.
    os.sched_setaffinity(0, cores)
