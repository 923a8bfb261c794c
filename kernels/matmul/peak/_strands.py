"""The host's side of strands.cuh: any float32 matrix, as four that the copy engine can address."""

from _arguments import TensorMap
from _launch import ceil_div

from gemmlab.kernel import Array

STRANDS = 4
WORD, ALIGNMENT = 4, 16


def strand_maps(matrix: Array, height: int, pitch: int) -> list[TensorMap]:
    """The kernels' `StrandMaps` argument, for blocks of `height` x `pitch`."""
    rows, columns = matrix.shape

    def strand(first_row: int) -> TensorMap:
        start = matrix.data.ptr + first_row * columns * WORD
        lag = start % ALIGNMENT // WORD
        size, box = (ceil_div(rows - first_row, STRANDS), lag + columns), (height // STRANDS, pitch)
        return TensorMap(start - lag * WORD, WORD, size, STRANDS * columns * WORD, box, swizzled=False)

    return [strand(min(row, rows - 1)) for row in range(STRANDS)]
