"""The processor, and the BLAS that NumPy runs on it."""

import functools
import os
import platform
import re
from pathlib import Path

import psutil
import threadpoolctl

from gemmlab.model import Cpu
from gemmlab.runtimes.cpu import topology
from gemmlab.system.allowance import usable_cores, usable_cpus

_WIDEST_FIRST = {"avx512f": "AVX-512", "avx2": "AVX2", "sse2": "SSE2", "sve": "SVE", "asimd": "NEON"}
_CHIPS = {"jep106:036b:0241": "NVIDIA Grace"}
CPUINFO, MAPS = Path("/proc/cpuinfo"), Path("/proc/self/maps")


def describe_cpu() -> Cpu:
    fields = _cpuinfo()
    model = fields.get("model name") or f"{platform.machine()} {fields.get('CPU part', '')}".strip()
    if "cpu family" in fields and not re.search(r"\d{3}", model):  # virtual machines give only the brand
        model += f" ({fields['cpu family']}/{fields['model']})"
    if "CPU part" in fields and (chip := _arm_chip()):
        model += f" ({chip})"
    threads, slow = usable_cores(), topology.efficiency_cpus()
    cores = sorted(core[0] in slow for core in topology.cores_of(usable_cpus()))[
        :threads
    ]  # the fast ones first
    return Cpu(
        model=" ".join(model.split()),
        vectors=next((name for flag, name in _WIDEST_FIRST.items() if flag in features()), "none"),
        cores=threads,
        memory_gib=round(psutil.virtual_memory().total / 2**30),
        physical_cores=len(cores),
        efficiency_cores=sum(cores),
        node_cores=max(len(cores), len(topology.cores_of(topology.online_cpus()))),
    )


def _arm_chip() -> str:
    """The part is only the design of the core, which many makers' chips have."""
    chip = topology.read("soc0/soc_id")
    return _CHIPS.get(chip, chip) or topology.read("virtual/dmi/id/sys_vendor")


def features() -> list[str]:
    return _cpuinfo().get("flags", _cpuinfo().get("Features", "")).split()


def blas_version() -> dict[str, str]:
    """NumPy's BLAS, with the kernel that it chose: OPENBLAS_CORETYPE can force a slower one."""
    loaded = _known_blas()
    return {"blas": loaded[min(loaded, key=lambda path: "numpy" not in path)]} if loaded else {}


def linked_blas() -> str:
    """Those that this process has loaded since its start. One that does not tell its version has its file's name."""
    if not (paths := _mapped_blas() - _AT_START):
        return ""
    known = _known_blas()
    return ", ".join(sorted({known.get(path, Path(path).name) for path in paths}))


def _known_blas() -> dict[str, str]:
    """By their paths."""

    def described(info: dict[str, str]) -> str:
        is_forced = info["internal_api"] == "openblas" and os.environ.get("OPENBLAS_CORETYPE")
        forced = ", forced by OPENBLAS_CORETYPE" if is_forced else ""
        kernel = f" ({info['architecture']}{forced})" if info.get("architecture") else ""
        return f"{info['internal_api']} {info['version']}{kernel}"

    return {
        info["filepath"]: described(info)
        for info in threadpoolctl.threadpool_info()
        if info["user_api"] == "blas"
    }


def _mapped_blas() -> set[str]:
    text = MAPS.read_text() if MAPS.exists() else ""
    return set(
        re.findall(
            r"(?m) (/.*/lib(?:\w*openblas|c?blas|flexiblas|blis|mkl_rt|armpl|nvpl_blas)[^/\n]*)$", text
        )
    )


_AT_START = _mapped_blas()


@functools.cache
def _cpuinfo() -> dict[str, str]:
    text = CPUINFO.read_text() if CPUINFO.exists() else ""
    return dict(re.findall(r"^(\S[^\t:]*?)\s*: (.*)$", text, re.M))
