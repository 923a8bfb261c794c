"""Have a job's worker probe each variant that is right. A probe that crashes costs only its caveat."""

from dataclasses import dataclass, field

from gemmlab.catalog import Kernel
from gemmlab.errors import Unavailable
from gemmlab.measure.case import Case
from gemmlab.measure.probes import FOR_INTEGERS, PROBES
from gemmlab.measure.shapes import probe_shapes
from gemmlab.measure.supervisor import Supervisor
from gemmlab.model import CAVEATS
from gemmlab.records.format import Measurement

MOST_BYTES = 2**28  # of a timed problem that is probed, so that its copies fit beside it


@dataclass
class Subject:
    """A variant with its verified rows."""

    case: Case  # its largest that is quick enough to probe, or else any
    is_quick: bool = False
    rows: list[Measurement] = field(default_factory=list)

    def add(self, case: Case, row: Measurement, is_quick: bool) -> None:
        self.rows.append(row)
        is_larger = not self.is_quick or case.problem.flops > self.case.problem.flops
        if is_quick and is_larger and case.problem.bytes <= MOST_BYTES:
            self.case, self.is_quick = case, True


def add_caveats(worker: Supervisor, kernel: Kernel, subjects: list[Subject]) -> None:
    for subject in subjects:
        case = subject.case
        shapes = probe_shapes(kernel.operation, subject.rows[0].conformance_shapes)
        shapes += [case.problem.shape] if subject.is_quick else []
        for row in subject.rows:
            row.probed_shapes = list(dict.fromkeys(shapes))
    for caveat in PROBES:
        for subject in subjects:
            if subject.case.problem.precision.input.is_float or caveat in FOR_INTEGERS:
                _probe(worker, caveat, subject)


def _probe(worker: Supervisor, caveat: str, subject: Subject) -> None:
    first = subject.rows[0]
    answer, failure = worker.ask("probe", caveat, subject.case, first.probed_shapes, list(first.caveats))
    for row in subject.rows:
        if isinstance(answer, Unavailable):
            row.unprobed[caveat] = str(answer)
        elif failure or answer:
            found = row.caveats | {caveat: failure[1] if failure else answer}
            row.caveats = {name: found[name] for name in CAVEATS if name in found}
