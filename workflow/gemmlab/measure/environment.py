"""The environment of a process that measures, whatever Snakemake or the shell has set."""

import functools
import os
import re
import secrets
import sys
from pathlib import Path

from gemmlab.storage import cache, can_write, digest
from gemmlab.system.paths import PACKAGE

# Variables that start like these would change precision, launches, threads or a library's speed, unrecorded.
_DROPPED = (
    *("CUPY_TF32", "NVIDIA_TF32", "TORCH_ALLOW_TF32", "CUBLAS_EMULAT", "CUBLAS_WORKSPACE", "CUBLAS_LOG"),
    *(
        "CUBLASLT_LOG",
        "CUDA_LAUNCH_BLOCKING",
        "CUDA_DEVICE_MAX_CONNECTIONS",
        "NPY_DISABLE_CPU",
        "NPY_ENABLE_CPU",
    ),
    *("OMP_MAX_ACTIVE", "OMP_WAIT", "GOMP_CPU", "GOMP_SPIN", "KMP_", "MKL_DOMAIN", "OPENBLAS_THREAD"),
    *(f"BLIS_{loop}_NT" for loop in ("JC", "PC", "IC", "JR", "IR")),
    *("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD", "POCL_AFFINITY", "SYCL_PROGRAM_"),
)
_THREADED = ("OMP", "OPENBLAS", "GOTO", "MKL", "BLIS", "NUMEXPR")
# The others of these libraries are recorded instead, as a site or a kernel may need them.
_RECORDED = {
    "cpu": (*(f"{library}_" for library in _THREADED), "GOMP_", "NPY_", "MALLOC_", "GLIBC_TUNABLES"),
    "gpu": ("CUDA_MPS_", "CUDA_AUTO_BOOST", "CUDA_FORCE_PTX", "CUDA_SCALE_", "CUBLAS", "CUPY_ACCELERATORS"),
    "OpenCL": ("POCL_", "CL_CONFIG_", "CLBLAST_", "AMD_OCL_", "RUSTICL_", "IGC_"),
    "SYCL": ("SYCL_", "DPCPP_", "UR_L0_", "ACPP_", "CL_CONFIG_", "IGC_"),
}
# Of those, a record shows only these. The fingerprint has them all.
_PUBLISHED = re.compile(
    r"OMP_(SCHEDULE|STACKSIZE|NESTED|CANCELLATION|MAX_TASK_PRIORITY|ALLOCATOR|NUM_TEAMS)|GOMP_STACKSIZE"
    r"|(OPENBLAS|GOTO)_(CORETYPE|BLOCK_FACTOR|MAIN_FREE)|MKL_(CBWR|DYNAMIC|ENABLE_INSTRUCTIONS|DEBUG_CPU_TYPE)"
    r"|MKL_(THREADING|INTERFACE)_LAYER|MKL_NUM_STRIPES|BLIS_ARCH_TYPE|NPY_PROMOTION_STATE|GLIBC_TUNABLES"
    r"|MALLOC_(ARENA_MAX|(MMAP_THRESHOLD|MMAP_MAX|TRIM_THRESHOLD|TOP_PAD|PERTURB|CHECK)_)"
    r"|CUDA_(MPS_ACTIVE_THREAD_PERCENTAGE|MPS_CLIENT_PRIORITY|AUTO_BOOST|FORCE_PTX_JIT|SCALE_LAUNCH_QUEUES)"
    r"|CUBLASLT_(WORKSPACE_SIZE|HEURISTICS_CACHE_CAPACITY)|CUPY_ACCELERATORS"
    r"|POCL_(DEVICES|WORK_GROUP_METHOD|MAX_WORK_GROUP_SIZE)|CL_CONFIG_(USE_VECTORIZER|CPU_TARGET_ARCH)"
    r"|DPCPP_CPU_(PLACES|SCHEDULE|CU_AFFINITY)|ACPP_(TARGETS|ADAPTIVITY_LEVEL)|RUSTICL_ENABLE"
)
# These differ from one terminal or command to the next. No kernel gets them, so no record depends on them.
_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|PS1|COLUMNS|LINES|(COLOR)?TERM|STY|WINDOW(ID)?|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM"
    r"|(SSH|TERM|TMUX|XDG_SESSION|DBUS|VSCODE|KITTY|ITERM|KONSOLE|GNOME_TERMINAL|SYSTEMD_EXEC|GEMMLAB_MAIN)_.*|TMUX"
    r"|GEMMLAB_CONFIGFILES"
)
# Each driver's own count of threads, on a CPU.
_COMPUTE_UNITS = ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "DPCPP_CPU_NUM_CUS")


def child_environment(cores: list[int], scratch: Path) -> dict[str, str]:
    environment = _passed_on()
    if not can_write(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~")):  # noqa: PTH111
        environment["CUPY_CACHE_DIR"] = str(scratch / "cupy")
    if not can_write(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~")):  # noqa: PTH111
        environment.setdefault("POCL_CACHE_DIR", str(scratch / "pocl"))
    environment["PYOPENCL_NO_CACHE"] = "1"  # its own, which drivers' caches make needless
    # What a library leaves in TMPDIR is no dependency, and is removed.
    return environment | _threading(cores) | {"TMPDIR": str(scratch)}


def unlimited_threads(count: int) -> dict[str, str]:
    """The variables by which OpenMP starts this many threads, or as many as a kernel asks for, on any cores."""
    openmp = {"OMP_NUM_THREADS": str(count), "OMP_THREAD_LIMIT": "1024", "OMP_WAIT_POLICY": "passive"}
    return openmp | {"OPENBLAS_NUM_THREADS": "1"}  # NumPy's would only spin


def python_running(module: str) -> list[str]:
    """The command that runs a module of this very gemmlab, which as a checkout need not be installed."""
    start = f"""import gc, runpy, sys
gc.disable()  # imports make no garbage. A module that runs for long turns it on again
if (folder := {str(PACKAGE.parent)!r}) not in sys.path: sys.path.insert(0, folder)
runpy.run_module({module!r}, run_name="__main__")"""
    return [sys.executable, "-Pu", "-c", start]


def variable_states() -> dict[str, str]:
    """A hash of each variable that reaches a kernel as the user has set it. PWD is where the project is."""
    given = (item for item in _passed_on().items() if item[0] != "PWD")
    return {name: digest(_salt(), name, os.fsencode(value)) for name, value in given}


@functools.cache
def _salt() -> bytes:
    """It stays in the user's cache, so that nobody can test a guess at a secret against a published record."""
    key = digest("salt")
    if not any(cache.entries(key)):
        cache.add(key, secrets.token_bytes())
    return min(cache.entries(key), default=secrets.token_bytes())


def steering_variables(*devices: str) -> dict[str, str]:
    """Those of libraries that may change a kernel's speed. A device is cpu, gpu, OpenCL or SYCL."""
    starts = tuple(start for device in devices for start in _RECORDED[device])
    return {name: value for name, value in sorted(_passed_on().items()) if name.startswith(starts)}


def recorded_variables(device: str) -> dict[str, str]:
    """As an entry of a machine's `versions`."""
    settings = [
        f"{name}={value}" for name, value in steering_variables(device).items() if _PUBLISHED.fullmatch(name)
    ]
    return {f"{device.upper() if device.islower() else device} variables": " ".join(settings) or "none"}


def _passed_on() -> dict[str, str]:
    ours = {*_threading([]), "TMPDIR"}
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(_DROPPED) or name in ours or _OF_THE_SESSION.fullmatch(name))
    }


def _threading(cores: list[int]) -> dict[str, str]:
    counts = (*(f"{library}_NUM_THREADS" for library in _THREADED), *_COMPUTE_UNITS)
    return dict.fromkeys(counts, str(len(cores))) | {
        "OMP_THREAD_LIMIT": str(len(cores)),
        "OMP_DYNAMIC": "false",
        "OMP_PROC_BIND": "close",
        "OMP_PLACES": ",".join(f"{{{core}}}" for core in cores),
    }
