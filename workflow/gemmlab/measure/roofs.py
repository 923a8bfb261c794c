"""The roofs of the roofline figure: a device's microbenchmarks, in the worker and by the clock that kernels get."""

from pathlib import Path

from gemmlab.catalog import Header, Kernel
from gemmlab.errors import UserError, suggest
from gemmlab.measure.host import Host
from gemmlab.measure.supervisor import Supervisor
from gemmlab.model import Precision
from gemmlab.records.format import Roofs, Settings
from gemmlab.storage import digest
from gemmlab.system.paths import code_hash

TIMEOUT = 300  # seconds; they take a few

# They are built and run as such a kernel would be.
_AS_KERNELS = {
    device: Kernel("roofs", Path(file), Header("matmul"))
    for device, file in (("cpu", "roofs.h"), ("gpu", "roofs.cuh"))
}


def roofs_fingerprint(device: str, host: Host | None, threads: int | None) -> str:
    """A hash of all that the roofs depend on. On a cluster the host is not known when the jobs are planned."""
    kernel = _AS_KERNELS[device]
    machine = host and host.machine(kernel.runtime, [kernel.toolchain])
    code = code_hash("runtimes/rates.py", f"runtimes/{kernel.runtime}")
    return digest(device, machine, threads if device == "cpu" else None, code)


def measure_roofs(device: str, host: Host, threads: int | None, fingerprint: str, log: Path) -> Roofs:
    """`threads` is None for all cores. Raises UserError where the device cannot be measured."""
    if not (kernel := _AS_KERNELS.get(device)):
        raise UserError(f"Unknown device '{device}'. {suggest(device, _AS_KERNELS)}")
    failure = f"Cannot measure the {device.upper()}'s roofs, which `roofs: false` leaves out"
    if reason := host.lacks(kernel):
        raise UserError(f"{failure}: {reason}.")
    worker = Supervisor(
        kernel, {}, Precision.parse("float32"), Settings(0, host.threads(threads), TIMEOUT, 0), log
    )
    try:
        rates, ending = worker.ask("roofs")
    finally:
        worker.close()
    if ending:
        raise UserError(f"{failure}: {ending[1]}. {log} ends:\n{log.read_text(errors='replace')[-2000:]}")
    machine = host.machine(kernel.runtime, [kernel.toolchain])
    return Roofs(fingerprint=fingerprint, device=kernel.device, machine=machine, **rates._asdict())
