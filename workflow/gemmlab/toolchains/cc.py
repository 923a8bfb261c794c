"""C and C++, by the system's compilers, with OpenMP."""

import ctypes
import functools
import itertools
import os
import platform
import re
import shlex
import shutil
from pathlib import Path

from gemmlab.errors import Unavailable
from gemmlab.model import Resources
from gemmlab.toolchains.flags import linked_libraries, parse_flags
from gemmlab.toolchains.native import ASSEMBLERS_RULE, POSITION_INDEPENDENT, SEARCH_PATHS, Native, run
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
    variables: tuple[str, ...] = ("CC", *SEARCH_PATHS)
    suffixes: tuple[str, ...] = (".c",)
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
        return Cxx() if source.suffix in Cxx.suffixes else Cc()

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
    variables: tuple[str, ...] = ("CXX", "CC", *SEARCH_PATHS)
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
