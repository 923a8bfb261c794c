"""What run.json and the page tell of a run's config: only the keys that bear on its results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gemmlab.catalog import Kernel
from gemmlab.catalog.wildcards import expand
from gemmlab.study.config.model import Config

_KEYS = (
    *("machine", "devices", "opencl", "preset", "seed", "rounds", "threads", "timeout", "budget"),
    *("strict", "roofs", "kernel_dirs", "kernels", "experiments", "cluster"),
)
_CLUSTER_KEYS = ("gpu_type", "constraint", "gpu_constraint", "exclusive")


def published(given: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """`given` is the whole config, or some of its keys."""
    kernels = used_kernels(config)
    names, paths = {kernel.name for kernel in kernels}, [kernel.path for kernel in kernels]
    kept = {key: value for key, value in given.items() if key in _KEYS}
    if "cluster" in kept:
        kept["cluster"] = {key: value for key, value in kept["cluster"].items() if key in _CLUSTER_KEYS}
    if "kernels" in kept:
        kept["kernels"] = {
            entry: fields
            for entry, fields in kept["kernels"].items()
            if any(name in names for name, _ in expand(entry, fields))
        }
    if "kernel_dirs" in kept:
        folders = {each: Path(os.path.expanduser(each)).absolute() for each in kept["kernel_dirs"]}  # noqa: PTH111
        kept["kernel_dirs"] = [
            each for each in folders if any(path.is_relative_to(folders[each]) for path in paths)
        ]
    return {key: value for key, value in kept.items() if value not in ({}, [])}


def used_kernels(config: Config) -> list[Kernel]:
    """The experiments' kernels, and those that they name to build on."""
    used = []
    for experiment in config.experiments:
        siblings, swept = config.catalog.kernels[experiment.operation.name], experiment.sweep.values()
        used += experiment.kernels
        for kernel in experiment.kernels:
            named = (
                *kernel.header.uses,
                *kernel.header.params.values(),
                *(each for values in swept for each in values),
            )
            used += [siblings[name] for name in named if isinstance(name, str) and name in siblings]
    return used
