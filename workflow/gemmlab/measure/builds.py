"""Have the jobs' workers compile side by side, before anything is timed. What fails shows in its own rows later."""

import itertools
from collections import deque
from collections.abc import Iterable

from gemmlab.catalog import Kernel
from gemmlab.measure.case import Case
from gemmlab.measure.supervisor import Supervisor
from gemmlab.model import Setup
from gemmlab.system.allowance import usable_memory

BYTES_PER_BUILD = 2**31  # what nvcc may take for a file of templates


def build_ahead(jobs: Iterable[tuple[Supervisor, Kernel, list[Case]]], cores: int) -> None:
    by_job = [
        [(worker, *group) for group in _by_setup(kernel, cases)]
        for worker, kernel, cases in jobs
        if kernel.toolchain not in ("python", "opencl-c")  # these compile as they prepare a call
    ]
    tasks = [task for turn in itertools.zip_longest(*by_job) for task in turn if task]
    if sum(len(cases) for *_, cases in tasks) < 2:
        return
    at_once = max(1, min(cores, int(usable_memory().bytes) // BYTES_PER_BUILD))
    threads = max(1, at_once // sum(map(bool, by_job)))
    busy: deque[Supervisor] = deque()
    for worker, setup, cases in tasks:
        while len(busy) >= at_once or worker in busy:
            busy.popleft().answer()
        worker.set_up(setup)
        worker.tell("build", cases, threads)
        busy.append(worker)
    for worker in busy:
        worker.answer()


def _by_setup(kernel: Kernel, cases: list[Case]) -> list[tuple[Setup, list[Case]]]:
    """A case for each program. The first setup comes last, so that its worker can stay."""
    groups: dict[object, tuple[Setup, dict[object, Case]]] = {}
    for case in cases:
        setup = kernel.setup(case.variant.params)
        _, programs = groups.setdefault((setup.compiler, setup.flags), (setup, {}))
        programs[case.problem.transpose, *map(case.variant.params.get, kernel.header.params)] = case
    return [(setup, list(programs.values())) for setup, programs in reversed(groups.values())]
