"""Work out what the commas and points in a file's numbers mean."""

import re
from collections.abc import Iterator

from gemmlab.matrices.cells import SAMPLE, split
from gemmlab.matrices.lines import Lines
from gemmlab.matrices.model import Fault, Style, excerpt
from gemmlab.matrices.numbers import Notation

_MARKED = re.compile(r"(?<![\d.,])\d*(?:[.,]\d+)+(?:[eEdD])?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TWO_MARKS = re.compile(r"\d[.,]\d{3}[.,]\d")
PAIR_OR_DECIMAL = re.compile(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?[\s;]*")
_ODD_AS_A_PAIR = re.compile(r"^\s*-0,|^\s*-?(?:0|[1-9]\d*),0\d|^[^,]*$|;")


def find_notation(rows: Lines, separator: str, decimal: str | None) -> Notation:
    if decimal:
        return Notation(separator, decimal, grouped=True)
    # Semicolons come from places where 1.234 is a thousand and more, so there a point needs proof too.
    # So it does between tabs if `5.000` stands beside `7`, as what prints `7` would print five as `5`.
    cells = [cell for text in rows.texts[:SAMPLE] for cell in split(text, separator)[:SAMPLE]]
    is_odd = any(map(str.isdigit, cells)) and any(_EITHER_WAY.fullmatch(c) and c[-1] == "0" for c in cells)
    has_commas = any("," in text for text in _texts(rows, separator))
    if not (has_commas or separator == ";" or (separator == "\t" and is_odd)):
        return Notation(separator)
    decimal = _decimal_mark(rows, separator)
    other = "," if decimal == "." else "."
    grouped = any(other in text and _TWO_MARKS.search(text) for text in _texts(rows, separator))
    return Notation(separator, decimal, grouped)


def _texts(rows: Lines, separator: str) -> Iterator[str]:
    """The lines, without the commas that separate cells."""
    for text in rows.texts:
        if separator != ",":
            yield text.rstrip(", \t")
        else:
            yield " ".join(split(text, ",")) if '"' in text else text.replace(",", " ")


def _decimal_mark(rows: Lines, separator: str) -> str:
    """The mark of the first number that can be read only one way."""
    doubt = None
    for row, text in enumerate(_texts(rows, separator)):
        for number in _MARKED.findall(text) if "." in text or "," in text else ():
            if not _EITHER_WAY.fullmatch(number):
                last = "," if number.rfind(",") > number.rfind(".") else "."
                return last if number.count(last) == 1 else ".,".replace(last, "")
            doubt = doubt or (row, number)
    if doubt:
        row, number = doubt
        raise Fault(
            f"{excerpt(number)} can be read two ways, as a fraction or as thousands; "
            'set `decimal: "."` or `decimal: ","` to name the decimal mark',
            rows.place(row),
        )
    return "."


def check_lone_commas(rows: Lines, separator: str, header: list[str], style: Style) -> None:
    """Rows like `1,5` are two columns, unless something in this file or the other hints at decimal commas."""
    row = next((row for row, text in enumerate(rows.texts) if "," in text), None)
    if row is None or len(header) == 2 or not all(map(PAIR_OR_DECIMAL.fullmatch, rows.texts)):
        return
    short = next((row for row, text in enumerate(rows.texts) if "," not in text), None)
    ragged = "" if short is None else f" (then the rows are ragged: {rows.place(short)} has one)"
    doubt = Fault(
        f'{excerpt(rows.texts[row])} can be read two ways; set `decimal: ","` if it is one number, '
        f'or `decimal: "."` if it is two{ragged}',
        rows.place(row),
    )
    has_one_name = len(header) == 1 and " " not in header[0]
    if has_one_name or separator != "," or any(map(_ODD_AS_A_PAIR.search, rows.texts)):
        raise doubt
    style.doubts["decimal"] = str(doubt)
