"""The three buffers of one call, and all that must hold of them afterwards."""

import copy
from collections.abc import Mapping
from functools import partial

from gemmlab.measure.buffers import Buffer, Placement
from gemmlab.measure.pair import Pair
from gemmlab.measure.verify import Verdict, verify
from gemmlab.model import Array, Operand, Transpose
from gemmlab.runtimes.base import Device

LATE = "C changed after the call had returned: it must wait for the work that it starts"


class Workspace:
    def __init__(
        self,
        device: Device,
        operands: tuple[Operand, ...],
        reads_c: bool = False,
        placements: Mapping[str, Placement] | None = None,
    ) -> None:
        self.device = device
        self.a, self.b, self.c = (
            Buffer(device, operand, (placements or {}).get(operand.name, Placement())) for operand in operands
        )
        near, far = self.c.operand.format.garbage
        # What C holds before a call. Taken in turn, they leave no way of using it that gives the right result.
        self.fillers = (far if reads_c else self.c.poison, near, far)

    @property
    def transpose(self) -> Transpose:
        of_a, of_b = (buffer.operand.order != self.c.operand.order for buffer in (self.a, self.b))
        return "both" if of_a and of_b else "a" if of_a else "b" if of_b else "none"

    def with_new(self, name: str) -> "Workspace":
        """One that shares the other two buffers."""
        other = copy.copy(self)
        setattr(other, name, Buffer(self.device, getattr(self, name).operand, Placement()))
        return other

    def arrays(self) -> tuple[Array, Array, Array]:
        return self.a.kernel_side, self.b.kernel_side, self.c.kernel_side

    def choose_filler(self, turn: int) -> None:
        self.c.filler = self.fillers[turn % len(self.fillers)]

    def load(self, pair: Pair, turn: int = 0, poisoned: bool = True) -> None:
        self.choose_filler(turn)
        self.a.fill(partial(pair.matrix, "a"), poisoned)
        self.b.fill(partial(pair.matrix, "b"), poisoned)
        self.c.fill(None, poisoned)
        self.device.poison_local_memory()
        self.device.synchronize()

    def check(self, pair: Pair) -> Verdict:
        """To be called as soon as the kernel has returned."""
        self.c.pull()
        on_return = self.c.glimpse()
        self.a.pull()
        self.b.pull()
        faults = [buffer.damage() for buffer in (self.c, self.a, self.b)]
        for buffer in (self.a, self.b):
            if changed := verify(buffer.host, pair, buffer.operand.order, against=buffer.name.lower()).fault:
                faults.append(f"changed its input {buffer.name}: {changed}")
        error, wrong, has_nan = verify(self.c.host, pair, self.c.operand.order, self.c.filler)
        faults.append(wrong and f"C is wrong: {wrong}")
        if self.c.glimpse() != on_return:  # these checks gave its threads the time to finish
            faults.insert(0, LATE)
        return Verdict(error, ". Also, ".join(filter(None, faults)) or None, has_nan)
