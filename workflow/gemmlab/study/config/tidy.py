"""Undo the harmless ways in which people vary a config, guided by its types.

Files are read with every value as text, so the key decides its type: `machine: no` is a name, not a boolean.
"""

import math
import re
import shlex
from contextlib import suppress
from typing import Any

from msgspec import inspect

from gemmlab.errors import UserError
from gemmlab.model import NO_FLAGS

Place = tuple[str, ...]  # the keys that lead to a value

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PLAIN: dict[type, type] = {
    **dict.fromkeys((inspect.StructType, inspect.DictType), dict),
    **dict.fromkeys((inspect.ListType, inspect.VarTupleType), list),
    **dict.fromkeys((inspect.StrType, inspect.LiteralType), str),
    **{inspect.IntType: int, inspect.FloatType: float, inspect.BoolType: bool},
}


class Slot:
    """What may stand in one place: msgspec's type for each plain one, and the hints of its annotations."""

    def __init__(self, kind: inspect.Type) -> None:
        self.forms: dict[type, Any] = {}
        self.hints: dict[str, Any] = {}
        self._add(kind)

    def _add(self, kind: inspect.Type) -> None:
        if isinstance(kind, inspect.Metadata):
            self.hints |= kind.extra_json_schema or {}
            self._add(kind.type)
        elif isinstance(kind, inspect.UnionType):
            for each in kind.types:
                self._add(each)
        elif type(kind) in _PLAIN:
            self.forms[_PLAIN[type(kind)]] = kind


def read(value: Any, slot: Slot, place: Place) -> Any:
    """Allow any letter case and a list without brackets. What does not fit is left as it is, and so are its parts."""
    forms, style = slot.forms.keys(), slot.hints.get("format")
    if isinstance(value, dict):
        return [value] if forms == {list} and dict in Slot(slot.forms[list].item_type).forms else value
    if list in forms and (isinstance(value, list) or (forms <= {list, dict} and value is not None)):
        return _list(value, style, Slot(slot.forms[list].item_type), place)
    if value is None or isinstance(value, list):
        return value
    text = str(value).strip()
    if bool in forms:
        return _BOOLEANS.get(text.lower(), text)
    if list in forms:  # a shape, in which `0x10` is no hexadecimal number
        _refuse_grouped_digits(text, r"(^|.*[,x])0\d.*|\d{1,3},\d{3}", place)
        return text if "x" in text.lower() else _number(text)
    if forms & {int, float}:
        number = _number(text.lower() if getattr(slot.forms.get(str), "pattern", None) else text)
        is_written_as_float = number != text and re.search(r"\.|^[^xX]*[eE]", text)
        return float(number) if is_written_as_float and style == "default" else number
    if isinstance(slot.forms.get(str), inspect.LiteralType):
        return slot.hints.get("spellings", {}).get(text.lower(), text.lower())
    return text.replace("\xa0", " ") if style == "code" else text  # pasted from a web page


def _list(value: Any, style: str | None, inner: Slot, place: Place) -> list[Any]:
    if place[-2:] == ("sweep", "flags"):
        given = re.split("[,;]", value) if isinstance(value, str) else value
        if isinstance(given, list) and not all(str(each).strip() for each in given):
            raise UserError(
                f"a value is empty. Write `{NO_FLAGS}` to add no flags, as in {NO_FLAGS},-O2.", place
            )
    if style == "words":
        value = _flags(value, place)
    elif isinstance(value, str) and inner.hints.get("format") not in ("path", "code"):
        value = re.split(r"\s*[,;]\s*", value.strip(" ,;")) if value.strip(" ,;") else []
    items = value if isinstance(value, list) else [value]
    for item in items:
        if isinstance(item, str) and inner.forms.keys() != {str}:
            _refuse_grouped_digits(item, r"0\d+", place)
    return items


def _flags(value: Any, place: Place) -> Any:
    """As on a command line, or as a list, in which commas may have been left out or have cut a flag in two."""
    if isinstance(value, str):
        try:
            return [word.removesuffix(",") for word in shlex.split(value.replace("\xa0", " "))]
        except ValueError as error:
            raise UserError(f"{error}.", place) from None
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return value
    for item in value:
        if re.fullmatch(r"-W[lap]|code=.*", item):
            raise UserError(f"'{item}' is part of a flag. Put a flag that has commas in quotes.", place)
    return [word for item in value for word in re.split(r"\s+(?=--?[A-Za-z])", item)]


def _refuse_grouped_digits(text: str, pattern: str, place: Place) -> None:
    if re.fullmatch(pattern, text):
        raise UserError(
            f"'{text}' can be read two ways. Write numbers like 4096, with no thousands "
            "separator or leading zero, and a shape like 8x192.",
            place,
        )


def _number(text: str) -> int | float | str:
    with suppress(ValueError):
        return int(text, 16 if text.lower().startswith("0x") else 10)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    return text
