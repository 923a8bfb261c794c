"""The arithmetic that users write in `shared_bytes` and `where`: Python's, evaluated by simpleeval."""

import ast
import functools
from collections.abc import Iterator, Mapping
from typing import Any

from gemmlab.errors import UserError, suggest
from gemmlab.model import Params, Problem

LONGEST = 1000  # characters

_FUNCTIONS = {"sizeof": int, "min": min, "max": max, "abs": abs}
_BYTES = {"half": 2, "float": 4, "int": 4, "double": 8}


def names_in(problem: Problem) -> Params:
    """What an expression sees besides the params: the sizes, the scalars, and each type as its number of bytes."""
    precision = problem.precision
    return {
        **problem.sizes,
        **problem.scalars,
        "T": precision.input.bytes,
        "TC": precision.output.bytes,
        **_BYTES,
    }


def evaluate(text: str, values: Mapping[str, object]) -> Any:
    """Raises UserError, or ZeroDivisionError."""
    from simpleeval import InvalidExpression

    evaluator = _evaluator()
    evaluator.names = values
    try:
        return evaluator.eval(text, _parse(text))
    except (InvalidExpression, TypeError, ValueError, LookupError, OverflowError, RecursionError) as error:
        raise UserError(str(error)) from None


def holds(condition: str, values: Mapping[str, object]) -> bool:
    """One that divides by zero does not."""
    try:
        return bool(evaluate(condition, values))
    except ZeroDivisionError:
        return False
    except UserError as error:
        raise UserError(f"'{condition}' cannot be worked out: {error}") from None


@functools.cache
def variables(text: str) -> tuple[str, ...]:
    """The names in it, but for those of functions."""
    nodes = list(ast.walk(_parse(text)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in called)
    return tuple(dict.fromkeys(names))


def clauses(condition: str) -> list[str]:
    """The parts between its `and`s, each of which may rule a point out before all its params are chosen."""
    tree = _parse(condition)
    is_and = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
    return [ast.unparse(part) for part in tree.values] if is_and else [condition]  # type: ignore[attr-defined]


def comparisons(condition: str) -> Iterator[tuple[str, object]]:
    """Each name with each constant that it is said to be or not to be."""
    for node in ast.walk(_parse(condition)):
        match node:
            case ast.BoolOp(values=parts) if any(isinstance(part, ast.Constant) for part in parts):
                raise UserError(f"a part of '{condition}' compares nothing. Write it like n in (256, 512).")
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Constant(value)]):
                yield name, value
            case ast.Compare(ast.Name(name), [ast.In() | ast.NotIn()], [ast.Tuple(parts) | ast.List(parts)]):
                yield from ((name, part.value) for part in parts if isinstance(part, ast.Constant))


def check_condition(text: str, example: Mapping[str, object]) -> None:
    """`example` has a value for each name that it may use."""
    if not variables(text):
        raise UserError(f"'{text}' names no param or size. Write it like TILE <= n.")
    for name in variables(text):
        if name not in example:
            raise UserError(f"unknown name '{name}' in '{text}'. {suggest(name, example)}")
    for clause in clauses(text):
        holds(clause, example)


@functools.cache
def _parse(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise UserError(f"an expression has {len(text)} characters, and the limit is {LONGEST}.")
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError):
        advice = "Write it as in Python, with ==, `and`, `or` and `not`."
        if text.count("(") != text.count(")"):
            advice = "Its parentheses do not match. In a list, put one that has commas in quotes."
        raise UserError(f"'{text}' is no expression. {advice}") from None


@functools.cache
def _evaluator() -> Any:
    from simpleeval import EvalWithCompoundTypes

    return EvalWithCompoundTypes(functions=dict(_FUNCTIONS))
