"""The files of the user's own rules: those that the Snakefile spells out, and those in `paper.sources`."""

import ast
import glob
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from posixpath import expanduser

from gemmlab.artifact.own_files import is_never_packed
from gemmlab.errors import UserError

# Snakemake looks for these from the Snakefile's folder, and for the others from the working directory.
_BESIDE = ("include", "snakefile", "script", "notebook", "conda")
_MADE = ("output", "log", "benchmark")


def named_in(snakefile: Path | None) -> dict[str, list[Path]]:
    """By directive, with those of the Snakefiles that it includes. Nothing is run to find them."""
    named: dict[str, list[Path]] = defaultdict(list, include=[snakefile] if snakefile else [])
    for file in named["include"]:
        for directive, text in _texts(file):
            path = file.parent / text if directive in _BESIDE else Path(text)
            kind = "include" if directive == "snakefile" else directive
            with suppress(OSError, ValueError):  # such as a command that is too long for a file's name
                if path.is_file() and not any(map(path.samefile, named[kind])):
                    named[kind].append(path)
    return named


def needed_by(named: dict[str, list[Path]], results: Path) -> list[Path]:
    made = {path.resolve() for directive in _MADE for path in named[directive]}
    paths = (path for directive in ("input", "configfile", *_BESIDE) for path in named[directive])
    return [path for path in paths if path.resolve() not in made and _is_source(path, results)]


def matching(patterns: Iterable[str], results: Path) -> Iterator[Path]:
    for pattern in patterns:
        if expanduser(pattern).startswith("/"):
            raise UserError(
                f"an evaluator's machine lacks {pattern}. Give a relative path.", ("paper", "sources")
            )
        whole = glob.escape(pattern) if Path(pattern).exists() else pattern
        found = glob.glob(whole, recursive=True) + glob.glob(f"{whole}/**", recursive=True)  # noqa: PTH207
        if not (files := [path for path in map(Path, found) if path.is_file() and _is_source(path, results)]):
            raise UserError(
                f"no file to pack matches {pattern} (paths start at {Path.cwd()}).", ("paper", "sources")
            )
        yield from files


def _is_source(path: Path, results: Path) -> bool:
    return not (
        is_never_packed(path) or path.is_absolute() or path.resolve().is_relative_to(results.resolve())
    )


def _texts(snakefile: Path) -> Iterator[tuple[str, str]]:
    """Each plain string, with the last word before it that starts a line and has a colon."""
    try:
        with tokenize.open(snakefile) as file:
            tokens = list(tokenize.generate_tokens(file.readline))
    except (tokenize.TokenError, SyntaxError, UnicodeError) as error:
        raise UserError(f"Cannot read {snakefile}: {error}.") from None
    directive, first = "", ""
    for token in tokens:
        if token.type == tokenize.NAME and not token.line[: token.start[1]].strip():
            first = token.string
            directive = "" if token.start[1] == 0 else directive
        elif first and token.string == ":":
            directive = first
        else:
            first = ""
        if token.type == tokenize.STRING:
            with suppress(ValueError, SyntaxError):  # an f-string
                yield directive, str(ast.literal_eval(token.string))
