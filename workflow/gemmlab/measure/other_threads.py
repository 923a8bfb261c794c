"""Have a second worker check a kernel with other numbers of threads than it is timed with.

The worker that times it cannot: OpenMP's limit holds for life, and a larger pool would change how its threads wait.
"""

import re
from dataclasses import replace

from gemmlab.catalog import Kernel
from gemmlab.measure.case import Case
from gemmlab.measure.supervisor import Failure, Supervisor
from gemmlab.model import Shape
from gemmlab.storage.text import decoded

COUNTS = (7, 3, 1)  # the most come first, as a library may size its tables by the number that it starts with
LONGEST_SUM = 1024  # with too few cores, a barrier that spins takes milliseconds, and each step may have one
MOST_FLOPS = 2**26  # of a timed shape that is checked too


class OtherThreads:
    def __init__(self, worker: Supervisor, kernel: Kernel, case: Case, timed_threads: int) -> None:
        self._first, self._case, self._is_on_cpu = worker, case, kernel.runtime == "cpu"
        self._counts = [count for count in COUNTS if count != timed_threads]
        if kernel.toolchain == "python":  # a module need not bear being imported twice
            del self._counts[1:]
        self._second = worker.with_threads(self._counts[0])
        if self._is_on_cpu and re.search(r"\bomp[ _.]|OMP_NUM_THREADS", decoded(kernel.content)):
            self._second.start()  # beside the first, which saves the wait

    def check(self, passed: list[Shape]) -> Failure | None:
        """To be called once the first worker has run the kernel, and so has loaded whatever it needs."""
        case = self._case
        if not (self._second.is_running or (self._is_on_cpu and self._first.has_openmp())):
            return None
        timed = [case.problem.shape] if case.problem.flops <= MOST_FLOPS else []
        short = [
            each for each in passed if replace(case.problem, shape=each).sizes.get("k", 1) <= LONGEST_SUM
        ]
        shapes = short or passed[:1]
        return self._second.ask("threads", case.problem, case.variant.params, shapes + timed, self._counts)[1]

    def close(self) -> None:
        self._second.close()
