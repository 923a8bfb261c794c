"""Undo the harmless ways in which people vary a config, guided by the schema.

Files are read with every value as text, so the key decides its type: `machine: no` is a name, not a boolean.
"""

import math
import re
import shlex
from contextlib import suppress
from typing import Any

from gemmlab.errors import UserError
from gemmlab.model import NO_FLAGS

Schema = dict[str, Any]

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def types_of(schema: Schema) -> list[str]:
    return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]


def tidy(value: Any, schema: Schema, place: tuple[str, ...] = ()) -> Any:
    """Allow any letter case, empty keys and a list without brackets. What does not fit is left as it is."""
    types = types_of(schema)
    if isinstance(value, dict) and types == ["array"] and "object" in types_of(schema["items"]):
        value = [value]
    if isinstance(value, dict):
        return _mapping(value, schema, place) if "object" in types else value
    if "array" in types and (
        isinstance(value, list) or (set(types) <= {"array", "object"} and value is not None)
    ):
        return _list(value, schema, place)
    if value is None or isinstance(value, list):
        return value
    text = str(value).strip()
    if "boolean" in types:
        return _BOOLEANS.get(text.lower(), text)
    if "array" in types:  # a shape, in which `0x10` is no hexadecimal number
        _refuse_grouped_digits(text, r"(^|.*[,x])0\d.*|\d{1,3},\d{3}", place)
        return text if "x" in text.lower() else _number(text)
    if {"integer", "number"} & set(types):
        number = _number(text.lower() if "pattern" in schema else text)
        is_inexact = isinstance(number, float) and 2**53 < number <= schema.get("maximum", math.inf)
        if is_inexact and "number" not in types:
            return text  # the schema would take it for a whole number
        is_written_as_float = number != text and re.search(r"\.|^[^xX]*[eE]", text)
        return float(number) if is_written_as_float and schema.get("format") == "default" else number
    if schema.get("format") == "code":  # pasted from a web page
        return text.replace("\xa0", " ")
    return schema.get("spellings", {}).get(text.lower(), text.lower()) if "enum" in schema else text


def _mapping(mapping: dict[Any, Any], schema: Schema, place: tuple[str, ...]) -> dict[str, Any]:
    known, result = schema.get("properties", {}), {}
    for key, value in mapping.items():
        name = re.sub("[- ]", "_", str(key).strip().lower())
        name = name if name in known else str(key)
        if name in result:
            raise UserError("it is given twice.", (*place, name))
        inner = known.get(name) or schema["additionalProperties"]
        # An empty key has its default. Empty `experiments` must not: that would start the whole default run.
        if value is not None or name not in known or "minProperties" in inner:
            result[name] = tidy(value, inner, (*place, name)) if inner else value
    return result


def _list(value: Any, schema: Schema, place: tuple[str, ...]) -> list[Any]:
    inner = schema["items"]
    if place[-2:] == ("sweep", "flags"):
        given = re.split("[,;]", value) if isinstance(value, str) else value
        if isinstance(given, list) and not all(str(each).strip() for each in given):
            raise UserError(
                f"a value is empty. Write `{NO_FLAGS}` to add no flags, as in {NO_FLAGS},-O2.", place
            )
    if schema.get("format") == "words":
        value = _flags(value, place)
    elif isinstance(value, str) and inner.get("format") not in ("path", "code"):
        value = re.split(r"\s*[,;]\s*", value.strip(" ,;")) if value.strip(" ,;") else []
    items = value if isinstance(value, list) else [value]
    for item in items:
        if isinstance(item, str) and types_of(inner) != ["string"]:
            _refuse_grouped_digits(item, r"0\d+", place)
    return [tidy(item, inner, place) for item in items]


def _flags(value: Any, place: tuple[str, ...]) -> Any:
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


def _refuse_grouped_digits(text: str, pattern: str, place: tuple[str, ...]) -> None:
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
