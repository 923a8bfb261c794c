"""Compilers' flags: the paths in them, and which of them applied."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gemmlab.catalog.languages import LANGUAGES

_INCLUDE_FOLDER = ("-I", "-isystem", "-iquote", "-idirafter", "--include-path")
_TAKE_A_PATH = (*_INCLUDE_FOLDER, "-L", "-include", "-imacros", "--pre-include")
_LAST_ONE_WINS = ("-O", "-std=", "--std=", "-march=", "-mcpu=")


class Flags(NamedTuple):
    """A header's flags, with every path absolute."""

    options: list[str]
    sources: list[Path]  # more files to compile
    inputs: list[Path]  # objects and libraries to link
    include_folders: list[Path]
    library_folders: list[Path]


def parse_flags(flags: Iterable[str], folder: Path) -> Flags:
    def absolute(text: str) -> Path:
        return folder / os.path.expanduser(text)  # noqa: PTH111  # Path's own raises on `~unknown`

    parsed, words = Flags([], [], [], [folder], []), iter(flags)
    for word in words:
        if option := next((each for each in _TAKE_A_PATH if word.startswith(each)), None):
            given = word.removeprefix(option).strip("= ") or next(words, "")
            is_folder = option in (*_INCLUDE_FOLDER, "-L")
            # A header that is not beside the kernel is for the compiler to find.
            path = str(absolute(given)) if is_folder or absolute(given).exists() else given
            parsed.options.extend([option + path] if len(option) == 2 else [option, path])
            if is_folder:
                (parsed.library_folders if option == "-L" else parsed.include_folders).append(Path(path))
        elif not word.startswith("-") and Path(word).suffix.lower() in LANGUAGES:
            parsed.sources.append(absolute(word))
        elif not word.startswith("-") and {".o", ".a", ".so"} & set(Path(word).suffixes):
            parsed.inputs.append(absolute(word))
        else:
            parsed.options.append(word)
    return parsed


def linked_libraries(flags: Flags) -> list[Path]:
    """The files that the flags link by their path, or by -l from a folder of -L."""
    found = list(flags.inputs)
    for name in (option[2:] for option in flags.options if option.startswith("-l")):
        paths = (
            folder / (name[1:] if name[:1] == ":" else f"lib{name}.so") for folder in flags.library_folders
        )
        found += [path for path in paths if path.exists()][:1]
    return [path.resolve() for path in found]


def files_named_in(flags: Iterable[str], folder: Path) -> list[str]:
    """Such as `@options` or a linker's script, which no compiler lists among what it read."""
    paths = (str(folder / word) for flag in flags for word in re.split("[@=,]", flag))
    return list(filter(os.path.isfile, paths))


def folders_in(*variables: str) -> list[Path]:
    return [
        Path(folder) for name in variables for folder in os.environ.get(name, "").split(os.pathsep) if folder
    ]


def that_applied(flags: Iterable[str]) -> list[str]:
    """Without those that a later one overrides, such as the first of `-O3 -O0`."""
    kept: list[str] = []
    for flag in flags:
        if prefix := next((each for each in _LAST_ONE_WINS if flag.startswith(each)), None):
            kept = [each for each in kept if not each.startswith(prefix)]
        kept.append(flag)
    return kept


def in_front_of(files: Iterable[str], folders: list[Path]) -> list[str]:
    """Where else in the searched folders each file could have been: one that appears there may be found first."""
    names = {
        Path(file).relative_to(folder)
        for file in files
        for folder in folders
        if Path(file).is_relative_to(folder)
    }
    return sorted(str(folder / name) for name in names for folder in folders if not (folder / name).exists())
