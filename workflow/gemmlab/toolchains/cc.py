"""C, C++ and Fortran, by the system's compilers, with OpenMP."""

import ctypes
import functools
import itertools
import os
import platform
import re
import shlex
import shutil
from pathlib import Path

from gemmlab.catalog import Task
from gemmlab.errors import Unavailable
from gemmlab.model import Resources
from gemmlab.toolchains import fortran
from gemmlab.toolchains.base import Build
from gemmlab.toolchains.flags import Flags, linked_libraries, parse_flags
from gemmlab.toolchains.native import (
    ASSEMBLERS_RULE,
    EXPORTED,
    POSITION_INDEPENDENT,
    SEARCH_PATHS,
    Native,
    run,
)
from gemmlab.toolchains.unit import Unit

_NATIVE = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
FLAGS = ("-O3", _NATIVE, "-fopenmp")

# gcc's remark, or clang's with the lines around it. After a #line, clang gives the place only in a note.
_NOTE = "note: could not determine the original source location for "
_VECTORIZED = re.compile(
    r"^(?:In file included from .*\n)*(?:(?P<place>.*?:\d+):\d+: )?"
    r"(?:optimized: (?:loop vectorized using (?P<bytes>\d+) byte.*|.*)"
    r"|remark: vectorized loop \(vectorization width: (?P<width>\d+).*"
    rf"(?:\n.*\n.*\^.*)?(?:\n{_NOTE}(?P<noted>.*:\d+):\d+)?|{_NOTE}.*)\n",
    re.M,
)


class Cc(Native):
    name, language = "cc", "C"
    variable, default = "CC", "cc"
    variables: tuple[str, ...] = (
        "CC",
        "CXX",
        "FC",
        *SEARCH_PATHS,
    )  # its `sources` may be in any of the three
    suffixes: tuple[str, ...] = (".c",)
    standards = r"(c|gnu|iso)\d"
    # C only warns of these, and would then call the function with garbage. No header is included for a `call`,
    # as the file may have its own use for a name in it.
    prelude = """#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"
#undef memset
#define memset __builtin_memset"""

    def __init__(self, command: str | None = None) -> None:
        self._command = command  # in place of the variable's

    def versions(self) -> dict[str, str]:
        return {"compiler": self._banner()}

    def program(self) -> list[str]:
        first, *others = itertools.takewhile(lambda word: not word.startswith("-"), self._words())
        if not (found := shutil.which(first)):
            raise Unavailable(
                f"no {self.language} compiler: `{first}` is not on the PATH. Install one, or set {self.variable}"
            )
        return [str(Path(found).absolute()), *others]

    def flags(self, unit: Unit) -> list[str]:
        """The words in $CC come last, so that they count."""
        # Integer sums must wrap. Other code that we call indexes with `int`, and -fwrapv would keep it scalar.
        wraps = not (unit.call and unit.precision.output.is_float)
        return [*FLAGS, *(["-fwrapv"] if wraps else []), *self._words()[len(self.program()) :]]

    def compile_flags(self, folder: Path, listings: bool) -> list[str]:
        reports = ["-fopt-info-vec-optimized", "-Xassembler", f"--MD={folder / ASSEMBLERS_RULE}"]
        if "clang" in self._banner():
            reports = ["-Rpass=loop-vectorize"]
        return [*POSITION_INDEPENDENT, *reports, *(["-save-temps=obj", "-fverbose-asm"] if listings else [])]

    def split_log(self, log: str) -> tuple[Resources, str]:
        loops: dict[str, str] = {}
        for found in _VECTORIZED.finditer(log):
            size = (
                f"{found['bytes']}-byte vectors" if found["bytes"] else f"{found['width']} elements at a time"
            )
            # The first remark on a loop is the widest; others are its tails.
            if (found["bytes"] or found["width"]) and (place := found["noted"] or found["place"]):
                loops.setdefault(Path(place).name, size)
        return Resources(
            vectorized=tuple(f"{loop} ({size})" for loop, size in loops.items())
        ), _VECTORIZED.sub("", log)

    def compiler_of(self, source: Path) -> Native:
        return Fc() if fortran.is_fortran(source) else Cxx() if source.suffix in Cxx.suffixes else Cc()

    def load(self, unit: Unit, binary: bytes, folder: Path) -> ctypes.CDLL:
        library = super().load(unit, binary, folder)
        # The loader takes a library by its name alone, so another BLAS could be timed in place of the linked one.
        for path in linked_libraries(parse_flags(unit.flags, unit.folder)):
            for name in (each.name for each in path.parent.glob("*.so*") if each.resolve() == path):
                if f"\0{name}\0".encode() in binary and _is_loaded(name) and not _is_loaded(str(path)):
                    raise OSError(
                        f"another {name}, which is NumPy's or on LD_LIBRARY_PATH, would run in place of {path}. "
                        f"Link its static library, or set LD_PRELOAD={path}, which holds for NumPy too"
                    )
        return library

    def _words(self) -> list[str]:
        try:
            words = shlex.split(self._command or os.environ.get(self.variable, ""))
        except ValueError as error:
            raise Unavailable(
                f"no {self.language} compiler: {self.variable} cannot be read ({error})"
            ) from None
        return words if words and not words[0].startswith("-") else [self.default, *words]

    def _banner(self) -> str:
        program = self.program()
        return _first_line_of_version(*program, changed=Path(program[0]).stat().st_ctime_ns)


class Cxx(Cc):
    name, language = "cxx", "C++"
    variable, default = "CXX", "c++"
    standards = Native.standards
    suffixes = (".cpp", ".cc", ".cxx")
    prelude = "#include <exception>\n#undef memset\n#define memset __builtin_memset"
    wrapper = """extern "C" const char* {exported}(const long long* gemmlab_x) {{
    try {{ {statement}; return 0; }}
    catch (const std::exception& gemmlab_error) {{ return __builtin_strdup(gemmlab_error.what()); }}
}}"""

    def versions(self) -> dict[str, str]:
        return {"C++ compiler": self._banner()}

    def flags(self, unit: Unit) -> list[str]:
        return ["-std=c++20", *super().flags(unit)]

    def runtime_libraries(self) -> list[str]:
        return ["-lstdc++"]


class Fc(Cc):
    name, language = "fc", "Fortran"
    variable, default = "FC", "gfortran"
    standards = r"f\d|gnu$|legacy"

    def versions(self) -> dict[str, str]:
        # A sweep over compilers names C's too, which would hand the file to gfortran.
        if re.search(r"clang version|^\S*(cc|\+\+)\S* \(", self._banner()):
            raise Unavailable(f"{Path(self.program()[-1]).name} is no Fortran compiler")
        return {"Fortran compiler": self._banner()}

    def flags(self, unit: Unit) -> list[str]:
        wraps = ["-fwrapv"] if self._is_gnu() and not unit.precision.output.is_float else []
        return [*FLAGS, *wraps, *self._words()[len(self.program()) :]]

    def compile_flags(self, folder: Path, listings: bool) -> list[str]:
        if not self._is_gnu():
            return ["-fPIC", *(["-save-temps=obj"] if listings else [])]
        return [*super().compile_flags(folder, listings), "-fno-diagnostics-show-caret"]

    def split_log(self, log: str) -> tuple[Resources, str]:
        log = re.sub(r"(?m)^error: (Could not|Semantic errors).*\n", "", log)  # flang's, before the cause
        return super().split_log(re.sub(r"(?m)(^|: )(?:Fatal )?Error: ", r"\1error: ", log))

    def runtime_libraries(self) -> list[str]:
        return ["-lgfortran"] if self._is_gnu() else []

    def for_linker(self, option: str) -> list[str]:
        return super().for_linker(option) if self._is_gnu() else [f"-Wl,{option}"]

    def words(self, task: Task) -> list[int]:
        return list(fortran.words(task))

    def _write(self, unit: Unit, stem: Path) -> Path:
        suffix = unit.path.suffix if fortran.is_fortran(unit.path) else ".f90"
        main = stem.with_suffix(suffix if suffix.isupper() else suffix.lower())
        main.write_bytes(fortran.text(unit, EXPORTED))
        return main

    def _compile(
        self, unit: Unit, source: Path, flags: Flags, output: Path, listings: bool, result: Build
    ) -> bool:
        is_main = source.parent == output.parent
        code, read = fortran.read(source, [source.parent, *flags.include_folders])
        result.files += map(
            str, read
        )  # a compiler lists them only if it preprocesses, which may harm old code
        macros = fortran.macros(unit, code, with_types=is_main and not unit.call)
        command = self._command_line(unit, source, macros, flags)
        if macros or fortran.has_directives(code):
            command.append("-cpp")
        # Modules are written where it runs, and found there before any stale ones beside the source.
        done = run(
            [*command, *self.compile_flags(output.parent, listings), "-c", "-o", output], output.parent
        )
        return self._note(unit, done, result)

    def _declaration(self, unit: Unit) -> str:
        return fortran.declaration(unit)

    def _is_gnu(self) -> bool:
        return "GNU" in self._banner()


def _is_loaded(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library, os.RTLD_NOLOAD))
    except OSError:
        return False


@functools.cache
def _first_line_of_version(*program: str, changed: int) -> str:
    try:
        return run([*program, "--version"]).stdout.partition("\n")[0]
    except OSError as error:
        raise Unavailable(f"the compiler {program[0]} does not start: {error.strerror}") from None
