"""The host's side of boxes.cuh: matrices, as the copy engine needs them."""

from gemmlab.peak.common.operands import aligned, in_rows, is_in_rows
from gemmlab.peak.hopper.plan import LINE_BYTES
from gemmlab.peak.plan import Plan, TensorMap
from gemmlab.peak.view import View

BOX = 64  # lines, and values of k
STAGED_ROWS = 16  # of C, in one store
# A box is marked to leave the L2 cache first if at most so many fetch it. Of more, the last would find it gone.
FEW_READERS = 4


def is_across(lines: View) -> bool:
    """For A, or B's transpose: whether its memory runs across those lines, and not along k."""
    return lines.strides[-1] != 1 and is_in_rows(lines.T)


def as_stored(lines: View) -> tuple[View, bool, Plan]:
    """The stored matrices, `is_across`, and any aligning launch."""
    matrices, copying = aligned(lines.T if is_across(lines) else lines)
    return matrices, is_across(lines), copying


def along_k(lines: View) -> tuple[View, Plan]:
    """A, or B's transpose, as an aligned stack whose memory runs along k, with any launches that copy it."""
    rows, turning = in_rows(lines)
    matrices, aligning = aligned(rows)
    return matrices, Plan(turning, aligning)


def tensor_map(matrices: View, box_rows: int) -> TensorMap:
    """The kernels' `TensorMap` argument, for an aligned stack."""
    return TensorMap(matrices, (1, box_rows, LINE_BYTES // matrices.itemsize), swizzle=LINE_BYTES)
