"""Tell three columns of a matrix from the `row column value` of a sparse one that lacks Matrix Market's banner."""

from gemmlab.matrices.cells import SAMPLE, split
from gemmlab.matrices.labels import WHOLE
from gemmlab.matrices.lines import Lines
from gemmlab.matrices.model import Fault
from gemmlab.matrices.size_line import Size


def check_dense(lines: Lines, separator: str, size: Size | None) -> None:
    first, *below = rows = [split(text, separator) for text in lines.texts[:SAMPLE]]
    if not below or not all(len(row) == 3 and _is_count(row[0]) and _is_count(row[1]) for row in rows):
        return
    if size:
        could_be_sparse = _are_entries(rows, size.rows, size.columns)
    elif first[2] == str(len(lines) - 1) and len(below) > 1:  # `rows cols entries`
        could_be_sparse = _are_entries(below, int(first[0]), int(first[1]))
    else:
        # Nothing but the fractions beside the indices marks these out.
        has_fractions = 2 * sum(not WHOLE.fullmatch(row[2]) for row in rows) > len(rows) > 2
        is_from_the_start = all(min(int(row[axis]) for row in rows) <= 1 for axis in (0, 1))
        could_be_sparse = has_fractions and is_from_the_start and _are_entries(rows, 2**32, 2**32)
    if could_be_sparse:
        raise Fault(
            "these lines can be read two ways; if they are the row, column and value of a sparse matrix's entries, "
            "counted from 1, start the file with `%%MatrixMarket matrix coordinate real general` and "
            "`rows cols entries`; if they are three columns of a dense matrix, set `index: false`",
            lines.place(0),
        )


def _is_count(cell: str) -> bool:
    return bool(WHOLE.fullmatch(cell)) and int(cell) >= 0


def _are_entries(rows: list[list[str]], height: int, width: int) -> bool:
    """Whether each is a value other than zero in a place of its own, counted from 0 or from 1."""
    places = {(int(row), int(column)) for row, column, value in rows if value.strip("-0.,")}
    return len(places) == len(rows) and any(
        all(0 <= row - start < height and 0 <= column - start < width for row, column in places)
        for start in (0, 1)
    )
