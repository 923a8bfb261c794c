"""CUDA with host code and its own launches, by nvcc."""

import ctypes
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gemmlab.errors import Unavailable
from gemmlab.model import Array, Call, Resources
from gemmlab.toolchains import ptxas
from gemmlab.toolchains.cc import Cc
from gemmlab.toolchains.flags import Flags
from gemmlab.toolchains.native import POSITION_INDEPENDENT, SEARCH_PATHS, STREAM, Native, run
from gemmlab.toolchains.unit import Unit


class Nvcc(Native):
    name, runtime = "nvcc", "cuda"
    variables = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CC", *SEARCH_PATHS)
    suffixes = (".cu", ".cpp", ".cc", ".cxx")
    prelude = "#include <exception>"
    # A launch that fails only leaves its error behind, and C would then merely seem unwritten.
    wrapper = """extern "C" const char* {exported}(const long long* gemmlab_x) {{
    try {{ {statement}; }}
    catch (const std::exception& gemmlab_error) {{ return __builtin_strdup(gemmlab_error.what()); }}
    const cudaError_t gemmlab_status = cudaGetLastError();
    return gemmlab_status == cudaSuccess ? 0 : cudaGetErrorString(gemmlab_status);
}}"""
    stream = "stream", "cudaStream_t", "(cudaStream_t)"

    def versions(self) -> dict[str, str]:
        release = re.search(r"V(\d\S*)", run([*self.program(), "--version"]).stdout)
        if not shutil.which("g++"):
            raise Unavailable("nvcc needs g++, which is not on the PATH")
        host = run(["g++", "-dumpfullversion"]).stdout.strip()
        return {"nvcc": f"{release[1] if release else 'unknown'}, with g++ {host}"}

    def program(self) -> list[str]:
        if not (found := find_program("nvcc")):
            raise Unavailable(
                "a .cu file with a `call` needs nvcc. Put CUDA's bin folder on the PATH, or for CUDA 13 "
                "install gemmlab with its extra `nvcc`"
            )
        return [found]

    def flags(self, unit: Unit) -> list[str]:
        code = ptxas.target(unit.architecture)
        # -arch=sm_90a would also make a plain sm_90 pass, which rejects wgmma.
        own_target = any(
            flag.startswith(("-arch", "-gencode", "--gpu-arch", "--generate-code")) for flag in unit.flags
        )
        return [
            "-O3",
            "-std=c++20",
            *([] if own_target else [f"-gencode=arch=compute_{code},code=sm_{code}"]),
            "-lineinfo",
        ]

    def compile_flags(self, folder: Path, listings: bool) -> list[str]:
        kept = ["--keep", "--keep-dir", str(folder)] if listings else []
        return [f"-Xcompiler={','.join(POSITION_INDEPENDENT)}", "-Xptxas=-v", *kept]

    def split_log(self, log: str) -> tuple[Resources, str]:
        return ptxas.split_log(log)

    def for_linker(self, option: str) -> list[str]:
        return ["-Xlinker", f'"{option}"']  # nvcc splits it at commas, and hands it to a shell

    def compiler_of(self, source: Path) -> Native:
        return Cc() if source.suffix == ".c" else self

    def libraries(self, flags: Flags) -> Flags:
        """NVIDIA's libraries are those that CuPy runs on. Wheels have no links for -l to find them by."""
        # The nvcc in CUDA 13.0's wheel looks for its runtime in lib64, which the wheel calls lib.
        if (runtime := Path(self.program()[0]).parent.parent / "lib/libcudart_static.a").exists():
            flags.options.append(f"-L{runtime.parent}")
        if not find_spec("cuda"):
            return flags
        from cuda import pathfinder

        for option in [] if flags.library_folders else list(flags.options):
            if (name := option.removeprefix("-l")) in (*pathfinder.SUPPORTED_NVIDIA_LIBNAMES, "cuda"):
                with suppress(RuntimeError, ValueError):
                    path = Path(str(pathfinder.load_nvidia_dynamic_lib(name).abs_path))
                    flags.options[flags.options.index(option)] = f"-l:{path.name}"
                    flags.options.append(f"-L{path.parent}")
                    flags.library_folders.append(path.parent)
        if headers := pathfinder.find_nvidia_header_directory("cublas"):
            flags.options.append(f'-Xcompiler=-idirafter,"{headers}"')
        return flags

    def bind(
        self, function: Call, values: "ctypes.Array[ctypes.c_longlong]", arrays: Sequence[Array]
    ) -> Call:
        import cupy

        launch = super().bind(function, values, arrays)

        def call() -> None:
            values[STREAM] = cupy.cuda.get_current_stream().ptr
            launch()

        return call


def find_program(name: str) -> str | None:
    """One of CUDA's programs, on the PATH or in NVIDIA's wheel."""
    # Not by importing `nvidia`: an older wheel's __init__.py hides the wheels in other folders.
    in_wheels = (str(path) for folder in sys.path for path in Path(folder).glob(f"nvidia/*/bin/{name}"))
    return shutil.which(name) or next(in_wheels, None)
