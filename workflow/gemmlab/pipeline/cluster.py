"""What each job asks of Slurm, under the names that snakemake-executor-plugin-slurm reads."""

import math
import os
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gemmlab.errors import UserError
from gemmlab.measure.needs import buffer_bytes, disk_bytes, reference_bytes
from gemmlab.pipeline.internals import EVERY_SLOT
from gemmlab.pipeline.plan import Plan
from gemmlab.study.config.model import Config
from gemmlab.study.config.settings import Cluster

# Generous, because a job that ends early costs nothing, and one that is killed loses its measurements.
BASE_BYTES = {"cpu": 2**30, "gpu": 4 * 2**30}  # Snakemake, Python and a compiler; CUDA's libraries
BASE_SECONDS = 300  # to import all that from a shared file system
CASE_SECONDS = 10  # to compile and check a sweep point
OBSERVER_SECONDS = 60  # for a row's energy, or its counters
SLOWEST_FLOPS = {"cpu": 1e8, "gpu": 5e10}  # per second: plain loops that miss the cache; uncoalesced loads
REFERENCE_FLOPS = 2e9  # per second, for all of a problem's references
FILE_BYTES = 2e7  # per second
CALLS = 8  # of a kernel that is slower than the budget: warm-up, samples, and the checksum pair

_PLUGIN_TAKES = re.compile(r"[A-Za-z0-9_.]*")  # as a GPU's type


class Need(NamedTuple):
    device: str
    bytes: int
    seconds: float
    is_timed: bool = True


def for_inputs(plan: Plan, wildcards: Any) -> Need:
    inputs = plan.inputs[wildcards.problem]
    seconds = inputs.problem.flops / REFERENCE_FLOPS + disk_bytes(inputs) / FILE_BYTES
    return Need("cpu", 2 * reference_bytes(inputs), seconds, is_timed=False)


def for_measure(plan: Plan, wildcards: Any) -> Need:
    job = plan.jobs[wildcards.job]
    device, cases = job.kernel.device, job.runnable
    seconds = sum(
        (1 + case.search.count if case.search and job.trials else 1)
        * (CASE_SECONDS + job.budget + CALLS * min(job.timeout, case.problem.flops / SLOWEST_FLOPS[device]))
        + OBSERVER_SECONDS * len(job.observe)
        + disk_bytes(case.inputs) / FILE_BYTES
        for case in cases
    )
    # Verifying takes as much again as the matrices. One timeout is allowed for, so that it gets its row.
    most = max(max(2 * buffer_bytes(case), reference_bytes(case.inputs)) for case in cases)
    return Need(device, most, seconds + job.timeout)


def for_roofs(plan: Plan, wildcards: Any) -> Need:
    return Need(wildcards.device, 4 * 2**30, 60)


def request(need: Need, config: Config, attempt: int) -> dict[str, int | str | None]:
    """None is not passed on. A job that Slurm has killed asks for more the next time."""
    cluster, on_gpu = config.settings.cluster, need.device == "gpu"
    exclusive = cluster.exclusive and need.is_timed
    gpu = _one_gpu(cluster) if on_gpu else {}
    options = [*(["--exclusive"] if exclusive else []), *([str(gpu["option"])] if "option" in gpu else [])]
    return {
        "mem_mb": attempt * math.ceil((BASE_BYTES[need.device] + need.bytes) / 2**20),
        "runtime": attempt * math.ceil((BASE_SECONDS + need.seconds) / 60),
        # -1 gives no count, so that a job that has a node to itself gets all of its cores.
        "cpus_per_task": -1 if exclusive else config.settings.threads or 1,
        "slurm_extra": shlex.join(options) or None,
        "slurm_partition": (cluster.gpu_partition if on_gpu else None) or cluster.partition,
        "slurm_account": cluster.account,
        "constraint": (cluster.gpu_constraint if on_gpu else None) or cluster.constraint,
        **{name: gpu.get(name) for name in ("gpu", "gpu_model", "gres")},
        # With this name present the job runs in its batch step, which has all its cores, and being empty it asks
        # for nothing. The plugin would else call srun, without SLURM_CONF and under the site's binding to one core.
        "mpi": "",
    }


def _one_gpu(cluster: Cluster) -> dict[str, int | str | None]:
    if cluster.gres:
        return {"gres": f"gpu:{cluster.gpu_type}:1" if cluster.gpu_type else "gpu:1"}
    if _PLUGIN_TAKES.fullmatch(cluster.gpu_type or ""):
        return {"gpu": 1, "gpu_model": cluster.gpu_type}
    return {"option": f"--gpus-per-node={cluster.gpu_type}:1"}


def check(cluster: Cluster) -> None:
    if cluster.gres and not _PLUGIN_TAKES.fullmatch(cluster.gpu_type or ""):
        raise UserError(
            "with `gres`, Snakemake's plugin takes only letters, digits, _ and . here. Leave out `gres`, or "
            "choose the GPU by `gpu_constraint` or `gpu_partition`.",
            ("cluster", "gpu_type"),
        )


def leave_enclosing_job() -> None:
    """For a run that is itself started in a job. The plugin would do this too, but remove SLURM_CONF as well."""
    if "SLURM_JOB_ID" in os.environ:
        for name in list(os.environ):
            if name.startswith("SLURM_") and not name.startswith("SLURM_CONF"):
                del os.environ[name]


def resources(plan: Plan, need_of: Callable[[Plan, Any], Need]) -> dict[str, Any]:
    """For a rule's `resources:`. On one machine, they only make a timed job run by itself."""

    def one(name: str, wildcards: Any, attempt: int) -> object:
        return request(need_of(plan, wildcards), plan.config, attempt)[name]

    if plan.host:
        return {} if need_of is for_inputs else dict(EVERY_SLOT)
    return {name: partial(one, name) for name in request(Need("cpu", 0, 0), plan.config, 1)}
