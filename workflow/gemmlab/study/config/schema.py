"""Hold a config against the schema that `settings` implies, and explain the first mistake."""

import functools
import reprlib
from typing import Any

import jsonschema
from msgspec import inspect

from gemmlab.errors import UserError, suggest
from gemmlab.study.config.settings import Settings
from gemmlab.study.config.tidy import Schema, tidy, types_of

_TYPES = {
    "object": "a set of `key: value` lines",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_KEYWORDS: dict[type, tuple[str, dict[str, str]]] = {
    inspect.StrType: ("string", {"min_length": "minLength", "pattern": "pattern"}),
    inspect.IntType: ("integer", {"ge": "minimum", "le": "maximum"}),
    inspect.FloatType: ("number", {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}),
    inspect.BoolType: ("boolean", {}),
    inspect.ListType: ("array", {"min_length": "minItems"}),
    inspect.VarTupleType: ("array", {"min_length": "minItems", "max_length": "maxItems"}),
    inspect.DictType: ("object", {"min_length": "minProperties"}),
}
_OWN_KEYS = "\nTo have keys for rules of your own, indent gemmlab's below a key `gemmlab`."
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "more than", "maximum": "at most"}


def validate(config: object) -> dict[str, Any]:
    """The config in its plain form. A mistake's message starts with the keys that lead to it."""
    plain: dict[str, Any] = tidy(config, schema())
    errors = list(jsonschema.Draft202012Validator(schema()).iter_errors(plain))
    if errors:
        # A misspelt key is also a missing one, and the misspelling is the news.
        error = min(errors, key=lambda error: error.validator != "additionalProperties")
        raise UserError(_explain(error), tuple(part for part in error.absolute_path if isinstance(part, str)))
    return plain


@functools.cache
def schema() -> Schema:
    return _schema_of(inspect.type_info(Settings))


def _schema_of(kind: Any) -> Schema:
    """Without the references and alternatives of msgspec's own, which `tidy` and the messages would have to follow."""
    if isinstance(kind, inspect.Metadata):
        return _schema_of(kind.type) | (kind.extra_json_schema or {})
    if isinstance(kind, inspect.UnionType):
        parts = [_schema_of(each) for each in kind.types if not isinstance(each, inspect.NoneType)]
        rules = {key: value for part in parts for key, value in part.items()}
        return rules | {"type": [name for part in parts for name in types_of(part)]}
    if isinstance(kind, inspect.LiteralType):
        return {"type": "string", "enum": list(kind.values)}
    if isinstance(kind, inspect.StructType):
        properties = {field.name: _schema_of(field.type) for field in kind.fields}
        required = [field.name for field in kind.fields if field.required]
        return {
            "type": "object",
            "additionalProperties": False,
            "properties": properties,
            "required": required,
        }
    name, keywords = _KEYWORDS[type(kind)]
    rules = {
        key: value for attribute, key in keywords.items() if (value := getattr(kind, attribute)) is not None
    }
    if name == "array":
        rules["items"] = _schema_of(kind.item_type)
    if name == "object":
        rules |= {
            "propertyNames": _schema_of(kind.key_type),
            "additionalProperties": _schema_of(kind.value_type),
        }
    return rules | {"type": name}


def _explain(error: jsonschema.ValidationError) -> str:
    value: Any = error.instance
    rule: Any = error.validator_value
    rules: Any = error.schema
    match error.validator:
        case "additionalProperties":
            key = next(key for key in value if key not in rules["properties"])
            if any(str(each).count("(") > str(each).count(")") for each in value.values()):
                return f"unknown key '{key}'. Between braces, put a value that has commas in quotes."
            home = f"{key}s" not in rules["properties"] and _home_of(key)
            hint = "" if error.absolute_path else _OWN_KEYS
            return f"unknown key '{key}'. {home or suggest(key, rules['properties'])}{hint}"
        case "enum" | "type" if "advice" in rules:
            return f"unknown value {reprlib.repr(value)}. {rules['advice']}"
        case "enum" if "," in rule:
            return f'unknown value \'{value}\'. Give "." or ",".'
        case "enum":
            return f"unknown value '{value}'. {suggest(str(value), rule)}"
        case "required":
            return f"`{next(key for key in rule if key not in value)}` is missing."
        case "type" if list(error.absolute_path)[:1] == ["experiments"] and len(error.absolute_path) <= 2:
            return (
                "give each experiment a name, with its keys indented below it, as in "
                "`experiments: {mine: {kernels: [cpu_numpy], shapes: [256]}}`."
            )
        case "type" if list(error.absolute_path)[:1] == ["kernels"] and len(error.absolute_path) <= 2:
            return (
                "a list of kernels belongs inside an experiment. At the top level, each name has a header below it, "
                "as in `kernels: {theirs: {source: gemm.c, operation: matmul}}`."
            )
        case "type" if value is None and "shapes" in error.absolute_path and rules["type"] == "array":
            return (
                "it has no sizes. Between braces, put several sizes in brackets: {m: [1, 16], n: 64, k: 64}."
            )
        case "type":
            expected = " or ".join(
                _TYPES[name]
                for name in types_of(rules)
                if name != "integer" or "number" not in types_of(rules)
            )
            found = "nothing" if value is None else reprlib.repr(value)
            hint = " Put it in quotes." if isinstance(value, dict) and rules["type"] == ["string"] else ""
            return f"expected {expected}, but found {found}.{hint}"
        case "minItems" | "maxItems" if "maxItems" in rules:
            return f"give {rules['maxItems']} values."
        case "minItems" | "minProperties" | "minLength":
            return "it is empty."
        case "minimum" | "exclusiveMinimum" | "maximum":
            return f"it is {value}, but must be {_BOUNDS[error.validator]} {rule}."
        case "pattern" if "number" in types_of(rules):
            return f"unknown value '{value}'. Give single, double, or a number of inches."
        case "pattern":
            return (
                f"'{value}' names a folder or file, so use up to 80 of A to Z, a to z, 0 to 9, '_', '.' and '-'. "
                "`figures.names` can show it under any name."
            )
        case _:
            return f"{error.message}."


def _home_of(key: str) -> str | None:
    """Where a key that is only badly indented belongs."""
    top = schema()["properties"]
    experiment = top["experiments"]["additionalProperties"]
    paper = top["paper"]["properties"]
    homes = {
        "at the top level, not indented": schema(),
        "inside an experiment": experiment,
        "under an experiment's `files`": experiment["properties"]["files"],
        "under a kernel's name in `kernels`": top["kernels"]["additionalProperties"],
        "under `figures`": top["figures"],
        "under `cluster`": top["cluster"],
        "under `paper`": top["paper"],
        **{
            f"in one of `paper.{key}`": paper[key]["additionalProperties"]
            for key in ("plots", "tables", "numbers")
        },
    }
    return next((f"It belongs {home}." for home, rules in homes.items() if key in rules["properties"]), None)
