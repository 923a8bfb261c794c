"""Hold a config against the types in `settings`, tidying it on the way, and explain its first mistake."""

import functools
import operator
import re
import reprlib
from typing import Any

from msgspec import Struct, inspect

from gemmlab.errors import UserError, suggest
from gemmlab.model.paper import Number, Paper, Plot, Table
from gemmlab.model.style import Style
from gemmlab.study.config import settings, tidy
from gemmlab.study.config.tidy import Place, Slot

_WORDS = {
    dict: "a set of `key: value` lines",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most"}
_OWN_KEYS = "\nTo have keys for rules of your own, indent gemmlab's below a key `gemmlab`."
# Where a key that is only badly indented belongs.
_HOMES: dict[type[Struct], str] = {
    settings.Settings: "at the top level, not indented",
    settings.ExperimentSettings: "inside an experiment",
    settings.Files: "under an experiment's `files`",
    settings.KernelSettings: "under a kernel's name in `kernels`",
    Style: "under `figures`",
    settings.Cluster: "under `cluster`",
    Paper: "under `paper`",
    **{kind: f"in one of `paper.{kind.__name__.lower()}s`" for kind in (Plot, Table, Number)},
}
_NAMED = {
    "experiments": "give each experiment a name, with its keys indented below it, as in "
    "`experiments: {mine: {kernels: [cpu_numpy], shapes: [256]}}`.",
    "kernels": "a list of kernels belongs inside an experiment. At the top level, each name has a header below it, "
    "as in `kernels: {theirs: {source: gemm.c, operation: matmul}}`.",
}

_top = functools.cache(lambda: inspect.type_info(settings.Settings))


def validate(config: object) -> dict[str, Any]:
    """The config in its plain form. A mistake's message starts with the keys that lead to it."""
    plain: dict[str, Any] = _checked(config, _top(), ())
    return plain


def _checked(given: Any, kind: inspect.Type, place: Place) -> Any:
    slot = Slot(kind)
    value = tidy.read(given, slot, place)
    form = slot.forms.get(type(value)) or (slot.forms.get(float) if type(value) is int else None)
    if mistake := _past_bounds(value, form or slot.forms.get(int)) or _mistake(value, form, slot, place):
        raise UserError(mistake, place)
    if isinstance(form, inspect.StructType):
        return _fields(value, form, place)
    if isinstance(form, inspect.DictType):
        found = {}
        for key, each in value.items():
            if (name := _checked(key, form.key_type, place)) in found:
                raise UserError("it is given twice.", (*place, name))
            found[name] = _checked(each, form.value_type, (*place, name))
        return found
    if isinstance(form, inspect.CollectionType):
        return [_checked(each, form.item_type, place) for each in value]
    return value


def _fields(given: dict[Any, Any], struct: inspect.StructType, place: Place) -> dict[str, Any]:
    """Keys may be in any letter case. An unknown one comes first, since a misspelt key is also a missing one."""
    fields, found = {field.name: field for field in struct.fields}, {}
    for key, value in given.items():
        if (name := re.sub("[- ]", "_", str(key).strip().lower())) not in fields:
            raise UserError(f"unknown key '{key}'. {_advice(str(key), given, list(fields), place)}", place)
        if name in found:
            raise UserError("it is given twice.", (*place, name))
        # An empty key has its default. Empty `experiments` must not: that would start the whole default run.
        if value is not None or (*place, name) == ("experiments",):
            found[name] = value
    found = {name: _checked(value, fields[name].type, (*place, name)) for name, value in found.items()}
    if missing := [name for name, field in fields.items() if field.required and name not in found]:
        raise UserError(f"`{missing[0]}` is missing.", place)
    return found


def _advice(key: str, given: dict[Any, Any], known: list[str], place: Place) -> str:
    if any(str(each).count("(") > str(each).count(")") for each in given.values()):
        return "Between braces, put a value that has commas in quotes."
    homes = [f"It belongs {home}." for kind, home in _HOMES.items() if key in kind.__struct_fields__]
    return (homes[0] if homes and f"{key}s" not in known else suggest(key, known)) + _OWN_KEYS * (not place)


def _past_bounds(value: Any, form: Any) -> str | None:
    for rule, words in _BOUNDS.items() if type(value) in (int, float) else ():
        if (bound := getattr(form, rule, None)) is not None and not getattr(operator, rule)(value, bound):
            return f"it is {value}, but must be {words} {bound}."
    return None


def _mistake(value: Any, form: Any, slot: Slot, place: Place) -> str | None:
    choices = getattr(form, "values", None)
    if "advice" in slot.hints and value not in (choices or ()):
        return f"unknown value {reprlib.repr(value)}. {slot.hints['advice']}"
    if form is None:
        return _wrong_type(value, slot, place)
    if choices and value not in choices:
        advice = 'Give "." or ",".' if "," in choices else suggest(value, choices)
        return f"unknown value '{value}'. {advice}"
    if (most := getattr(form, "max_length", None)) and not form.min_length <= len(value) <= most:
        return f"give {most} values."
    if getattr(form, "min_length", None) and not value:
        return "it is empty."
    if (pattern := getattr(form, "pattern", None)) and not re.search(pattern, value):
        if float in slot.forms:
            return f"unknown value '{value}'. Give single, double, or a number of inches."
        return (
            f"'{value}' names a folder or file, so use up to 80 of A to Z, a to z, 0 to 9, '_', '.' and '-'. "
            "`figures.names` can show it under any name."
        )
    return None


def _wrong_type(value: Any, slot: Slot, place: Place) -> str:
    if 1 <= len(place) <= 2 and place[0] in _NAMED:
        return _NAMED[place[0]]
    if value is None and "shapes" in place and set(slot.forms) == {list}:
        return "it has no sizes. Between braces, put several sizes in brackets: {m: [1, 16], n: 64, k: 64}."
    expected = " or ".join(_WORDS[each] for each in slot.forms if each is not int or float not in slot.forms)
    hint = " Put it in quotes." if isinstance(value, dict) and set(slot.forms) == {str} else ""
    return f"expected {expected}, but found {'nothing' if value is None else reprlib.repr(value)}.{hint}"
