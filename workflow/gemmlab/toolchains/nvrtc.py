"""CUDA kernels that gemmlab launches, by NVRTC.

CuPy's own compiler will not do: it flushes subnormal numbers, and its target rejects Hopper's `wgmma`.
"""

import math
import os
from pathlib import Path
from typing import Any

import msgspec

from gemmlab.catalog import Task
from gemmlab.errors import BuildError, Unavailable
from gemmlab.model import Call, Resources
from gemmlab.runtimes.cuda.occupancy import occupancy
from gemmlab.storage import digest
from gemmlab.storage.text import decoded
from gemmlab.toolchains import ptxas
from gemmlab.toolchains.base import Build, Compiler
from gemmlab.toolchains.flags import in_front_of, parse_flags, that_applied
from gemmlab.toolchains.unit import Unit

_FIRST_VERSION_WITH_A_CACHE = (12, 9)  # which would answer without the assembler's report


class Nvrtc(Compiler):
    name, runtime = "nvrtc", "cuda"

    def versions(self) -> dict[str, str]:
        return {"nvrtc": "{}.{}".format(*_call("Version"))}

    def check(self, task: Task) -> None:
        from gemmlab.runtimes.cuda import launch

        launch.check_block(task.sizes("block"))

    def launcher(self, loaded: Any, task: Task) -> Call:
        from gemmlab.runtimes.cuda import launch

        return launch.launcher(loaded.get_function(task.kernel.operation.name), task)

    def resources(self, build: Build, task: Task, unit: Unit) -> Resources:
        """The entry point's, with the block and the dynamic shared memory that its header gives it."""
        (function,) = (each for each in build.resources.functions if each.name == unit.entry_point)
        threads = math.prod(task.sizes("block"))
        shared_bytes = function.shared_bytes + task.kernel.shared_bytes(task.problem, task.params)
        share = occupancy(str(unit.architecture), threads, function.registers, shared_bytes)
        return Resources((msgspec.structs.replace(function, shared_bytes=shared_bytes, occupancy=share),))

    def load(self, unit: Unit, binary: bytes, folder: Path) -> Any:
        import cupy

        (path := folder / f"{digest(binary)}.cubin").write_bytes(binary)
        module = cupy.RawModule(path=str(path))
        module.compile()
        return module

    def build(self, unit: Unit, folder: Path, listings: bool = False) -> Build:
        from cuda import pathfinder

        ours = [f"--gpu-architecture=sm_{ptxas.target(unit.architecture)}", "--std=c++17", "-lineinfo"]
        flags = parse_flags(unit.flags, unit.folder)
        toolkit = filter(None, map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl", "nvcc")))
        options = [
            *that_applied([*ours, *flags.options]),
            *(f"-I{each}" for each in (unit.path.parent, *toolkit)),
        ]
        options.append("--ptxas-options=-v")
        if _call("Version") >= _FIRST_VERSION_WITH_A_CACHE:
            options.append("--no-cache")

        result = _compile(unit, options, {}, folder, listings)
        if result.fault and (headers := _recoded(result.files, [unit.path.parent, *flags.include_folders])):
            files, result = result.files, _compile(unit, options, headers, folder, listings)
            result.files += files
        result.flags = that_applied([*ours, *unit.flags])
        result.files += in_front_of(result.files, [unit.path.parent, *flags.include_folders])
        return result


def _compile(
    unit: Unit, options: list[str], headers: dict[str, bytes], folder: Path, listings: bool
) -> Build:
    ending = ""
    if unit.entry_point:
        ending = (
            f"__device__ char gemmlab_fits(void (*)({unit.signature('int')}));\n"
            f'static_assert(sizeof(gemmlab_fits({unit.entry_point})) == 1, "");\n'
        )
    names = list(map(os.fsencode, headers))
    (program,) = _call(
        "CreateProgram", unit.text("", ending), bytes(unit.path), len(names), list(headers.values()), names
    )
    # NVRTC has no list of dependencies, but its front end can name each header in a file as it opens it.
    (trace := folder / "trace").write_bytes(b"")
    options = [*options, "-Xcudafe=--trace_includes", f"-Xcudafe=--error_output={trace}"]
    try:
        (failed,) = _api().nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
        whole_log = _fetch(program, "ProgramLog").decode(errors="replace").strip("\0 \n")
        resources, log = ptxas.split_log(whole_log)
        traced = [line.lstrip() for line in os.fsdecode(trace.read_bytes()).splitlines()]
        result = Build(log=log, resources=resources, files=[line for line in traced if line.startswith("/")])
        # Its own header always comes first, so an empty trace is one that did not work.
        result.is_complete = bool(traced) and "open source file" not in log
        if "too much shared data" in log:
            result.fault = f"it needs more shared memory than a block can declare: {log.splitlines()[0]}"
            result.is_past_a_limit, result.log = True, ""
        elif failed:
            result.fault = unit.explain(log, _declaration(unit))
        elif unit.entry_point and f"entry function '{unit.entry_point}'" not in whole_log:
            result.fault = unit.lacks(_declaration(unit))  # it is not `extern "C"`, or not `__global__`
        else:
            result.binary = _fetch(program, "CUBIN")
            if listings:
                (folder / f"{unit.path.stem}.ptx").write_bytes(_fetch(program, "PTX").rstrip(b"\0"))
                (folder / f"{unit.path.stem}.cubin").write_bytes(result.binary)
        return result
    finally:
        _call("DestroyProgram", program)


def _recoded(files: list[str], folders: list[Path]) -> dict[str, bytes]:
    """NVRTC reads only plain UTF-8, so it gets other headers from memory, by any name that may reach them."""
    starts = {*folders, *(Path(file).parent for file in files)}
    return {
        os.path.relpath(file, start): text
        for file in files
        if (content := Path(file).read_bytes()) != (text := decoded(content).encode())
        for start in starts
    }


def _declaration(unit: Unit) -> str:
    return f'extern "C" __global__ void {unit.entry_point}({unit.signature("int")})'


def _api() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        raise Unavailable(
            "NVRTC is not installed: install gemmlab with its extra `cuda12` or `cuda13`"
        ) from None
    return nvrtc


def _call(name: str, *arguments: object) -> tuple[Any, ...]:
    failed, *results = getattr(_api(), f"nvrtc{name}")(*arguments)
    if failed:
        raise BuildError(f"NVRTC failed: {failed.name}")
    return tuple(results)


def _fetch(program: Any, what: str) -> bytes:
    content = bytearray(*_call(f"Get{what}Size", program))
    _call(f"Get{what}", program, content)
    return bytes(content)
