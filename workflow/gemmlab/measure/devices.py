"""List the devices of OpenCL or SYCL. A process of its own does it, as that loads every vendor's driver."""

import os
import subprocess
import sys
from pathlib import Path

import msgspec

from gemmlab.catalog import Header, Kernel
from gemmlab.errors import BuildError, Unavailable
from gemmlab.measure.environment import child_environment, python_running
from gemmlab.model import ComputeDevice, Precision
from gemmlab.runtimes import PORTABLE
from gemmlab.system.allowance import usable_cpus
from gemmlab.system.lifetime import scratch_folder
from gemmlab.toolchains.builder import Builder

TIMEOUT = 300  # seconds; for SYCL, the first time takes a build


def list_devices(runtime: str) -> list[ComputeDevice]:
    """Raises Unavailable."""
    failure = f"listing the {PORTABLE[runtime].title} devices"
    with scratch_folder() as scratch:
        answer = Path(scratch, "answer")
        try:
            done = subprocess.run(
                [*python_running(__name__), runtime, answer],
                env=child_environment(sorted(usable_cpus()), Path(scratch)),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"{failure} took more than {TIMEOUT} s") from None
        if not answer.exists():
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"{failure} failed: {last_words or f'exit status {done.returncode}'}")
        found = msgspec.json.decode(answer.read_bytes(), type=list[ComputeDevice] | str)
    if isinstance(found, str):
        raise Unavailable(found)
    return list(found)


def _answer(runtime: str, scratch: Path) -> list[ComputeDevice] | str:
    header = Header("matmul", toolchain="sycl" if runtime == "sycl" else None)
    builder = Builder(Kernel("devices", Path("devices.hpp"), header), {}, Precision.parse("int32"), scratch)
    try:
        return PORTABLE[runtime].devices(lambda path, precision: builder.helper(path, {}, precision))
    except (Unavailable, BuildError) as reason:
        return str(reason)


if __name__ == "__main__":
    file = Path(sys.argv[2])
    file.write_bytes(msgspec.json.encode(_answer(sys.argv[1], file.parent)))
    os._exit(0)  # some drivers crash or hang when they are unloaded
