"""What a file's suffix says of the kernel in it."""

from typing import NamedTuple

from gemmlab.model import DeviceKind


class Language(NamedTuple):
    toolchain: str  # builds a kernel that has an entry point
    with_call: str | None  # builds one that has a `call`
    device: DeviceKind | None  # None: its header says, or the config chooses
    comment: str = "//"
    required: tuple[str, ...] = ()  # header keys besides `operation`, unless it has a `call`
    is_helper: bool = False  # such a file is a kernel only where the config says so
    runtime: str | None = None  # None: that of its device


_CXX = Language("cxx", "cxx", "cpu")
_FORTRAN = Language("fc", "fc", "cpu", "!")
FORTRAN_SUFFIXES = (".f90", ".f95", ".f03", ".f08", ".f", ".for")

LANGUAGES = {
    ".c": Language("cc", "cc", "cpu"),
    **dict.fromkeys((".cpp", ".cc", ".cxx"), _CXX),
    **dict.fromkeys(FORTRAN_SUFFIXES, _FORTRAN),
    ".cu": Language("nvrtc", "nvcc", "gpu", required=("block",)),
    ".cl": Language("opencl-c", "opencl-c", None, required=("block",), runtime="opencl"),
    ".py": Language("python", None, None, "#", ("device",)),
    ".h": Language("cc", "cc", "cpu", is_helper=True),
    **dict.fromkeys((".hpp", ".hh"), _CXX._replace(is_helper=True)),
    ".cuh": Language("nvrtc", "nvcc", "gpu", required=("block",), is_helper=True),
    ".inc": _FORTRAN._replace(is_helper=True),
}
COMPILER_VARIABLES = {"cc": "CC", "cxx": "CXX", "fc": "FC"}  # by toolchain: what the axis `compiler` sets
KERNEL_SUFFIXES = tuple(suffix for suffix, language in LANGUAGES.items() if not language.is_helper)
RUNTIME_OF_DEVICE = {"cpu": "cpu", "gpu": "cuda"}


def language_of(suffix: str, toolchain: str | None = None, runtime: str | None = None) -> Language:
    """With the header's `toolchain` and `runtime`, where they apply to such a file."""
    language = LANGUAGES.get(suffix.lower(), LANGUAGES[".c"])
    if (language.toolchain, toolchain) == ("cxx", "sycl"):
        return language._replace(toolchain="sycl-c++", with_call="sycl-c++", device=None, runtime="sycl")
    if (language.toolchain, runtime) == ("python", "opencl"):
        return language._replace(required=(), runtime="opencl")
    return language
