"""Size and queue the launches of a kernel that has several passes."""

from dataclasses import dataclass
from functools import cached_property

import cupy
from _arguments import Arguments, check
from cuda.bindings import driver

from gemmlab.kernel import Array, Call


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def multiprocessors() -> int:
    return int(cupy.cuda.Device().attributes["MultiProcessorCount"])


def is_hopper_or_newer() -> bool:
    return int(cupy.cuda.Device().compute_capability) >= 90


def run_length(matrix: Array) -> int:
    """The elements of a row that one instruction may move: four words, where every row starts on 16 bytes."""
    return 4 if matrix.itemsize == 4 and matrix.shape[1] % 4 == 0 and matrix.data.ptr % 16 == 0 else 1


@dataclass(frozen=True)
class Launch:
    """Unlike CuPy's, it may be in clusters of any size, or set up while the pass before still runs.

    Both need Hopper or newer. A kernel that is launched with `overlap` must call overlap.cuh's `await_last_pass`.
    The driver is first needed at a call, so `gemmlab inspect` does without it.
    """

    kernel: cupy.RawKernel
    values: tuple[Array, ...]
    blocks: int
    threads: int
    shared_bytes: int = 0
    cluster: int = 1
    overlap: bool = False

    def __post_init__(self) -> None:
        # The limit belongs to the function, which launches for other shapes share, so it is never lowered.
        if self.shared_bytes > int(self.kernel.max_dynamic_shared_size_bytes):
            self.kernel.max_dynamic_shared_size_bytes = self.shared_bytes

    def __call__(self) -> None:
        self.enqueue(cupy.cuda.get_current_stream().ptr)

    def enqueue(self, stream: int) -> None:
        self._configuration.hStream = stream
        (status,) = driver.cuLaunchKernelEx(self._configuration, self._function, self.arguments.address, 0)
        check(status, "launch a kernel")

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.values)

    @cached_property
    def _function(self) -> driver.CUfunction:
        return driver.CUfunction(self.kernel.kernel.ptr)

    @cached_property
    def _configuration(self) -> driver.CUlaunchConfig:
        names, attributes = driver.CUlaunchAttributeID, []
        if self.cluster > 1:
            attributes.append(attribute := driver.CUlaunchAttribute())
            attribute.id = names.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            size = attribute.value.clusterDim
            size.x, size.y, size.z = self.cluster, 1, 1
        if self.overlap:
            attributes.append(attribute := driver.CUlaunchAttribute())
            attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            attribute.value.programmaticStreamSerializationAllowed = 1
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = self.blocks, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = self.threads, 1, 1
        config.sharedMemBytes, config.attrs, config.numAttrs = self.shared_bytes, attributes, len(attributes)
        return config


class Passes:
    """Calls that are made one after the other."""

    def __init__(self, *calls: Call) -> None:
        self.steps: list[Call] = [step for call in calls for step in getattr(call, "steps", [call])]

    def __call__(self) -> None:
        for step in self.steps:
            step()
