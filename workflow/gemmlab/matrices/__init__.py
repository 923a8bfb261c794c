"""Read and write matrix files; docs/matrix-files.md lists the forms."""

from gemmlab.matrices.model import Matrix, Style, TextOptions
from gemmlab.matrices.read import check_alike, read_matrix
from gemmlab.matrices.write import write_matrix

__all__ = ["Matrix", "Style", "TextOptions", "check_alike", "read_matrix", "write_matrix"]
