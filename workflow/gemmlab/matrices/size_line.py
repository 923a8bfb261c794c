"""A leading `rows cols`, on one line or two."""

import re
from dataclasses import dataclass

from gemmlab.matrices.cells import SAMPLE, SPACES, lower_half, split, trim, unquote, usual_width
from gemmlab.matrices.limits import check_size
from gemmlab.matrices.lines import Lines
from gemmlab.matrices.model import Array, Fault, Style

_COUNT = r'"?([1-9]\d{0,30})"?'
_SIZE = re.compile(rf"[^\S\n]*{_COUNT}(?:(?:[^\S\n]|[,;|x×])+|\n\s*){_COUNT}\n")


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    line_count: int
    place: str

    def shape(self, values: Array) -> Array:
        """The values in this size. They may also come all on one line, or one to a line, row by row."""
        is_flat = 1 in values.shape and values.size == self.rows * self.columns
        if not is_flat and values.shape != (self.rows, self.columns):
            raise Fault(
                f"this declares a {self.rows} x {self.columns} matrix, but {len(values)} x {values.shape[1]} "
                "values follow (if it is a row of the matrix, then the rows are ragged)",
                self.place,
            )
        return values.reshape(self.rows, self.columns)


def find_size(lines: Lines, separator: str, setting: bool | None, style: Style) -> Size | None:
    match = setting is not False and _SIZE.match("\n".join(map(trim, lines.texts[:3])))
    size = Size(int(match[1]), int(match[2]), match[0].count("\n"), lines.place(0)) if match else None
    if setting and not size:
        raise Fault("`size_line: true` is set, but this is not `rows cols` above a matrix", lines.place(0))
    if not size or not (setting or _is_size(size, lines, separator, style)):
        return None
    check_size(size.rows, size.columns, size.place)
    return size


def _is_size(size: Size, lines: Lines, separator: str, style: Style) -> bool:
    first, below = lines.texts[0], lines.texts[size.line_count :]
    width = usual_width(lower_half(below), separator)
    is_flat = 1 in (width, len(below)) and width * len(below) == size.rows * size.columns
    fits = is_flat or (len(below), width) == (size.rows, size.columns)
    cells = [unquote(cell) for text in below[:SAMPLE] for cell in split(text, separator)[:SAMPLE]]
    has_integers = any(cell.lstrip("-+").isdigit() for cell in cells)
    doubt = Fault(
        f"the start of the file can be read two ways; set `size_line: true` if it is the size, "
        f"{size.rows} x {size.columns}, or `size_line: false` if these are values of the matrix",
        size.place,
    )
    if width != len(split(first, separator)):
        # `2,3,` is a size that a spreadsheet padded, or a row whose last cell is empty.
        is_padded = separator != SPACES and first.count(separator) == below[-1].count(separator) == width - 1
        if not is_padded or not fits:
            return not is_padded and (fits or not re.fullmatch(r"\d+,\d+", first) or width != 1)
    elif not fits:
        # `3 2` above rows of two decimals may be the size of a file that was cut short.
        if size.columns != width or size.line_count > 1 or not 1 < len(below) < size.rows or has_integers:
            return False
    elif size.rows == 1 or len(below) == 1:
        # `1 2` above `3 4` is everybody's first matrix.
        style.doubts["size_line"] = str(doubt)
        return False
    if not has_integers and fits:
        return True
    raise doubt
