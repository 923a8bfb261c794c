"""What `gemmlab.matmul` needs to know of CuPy's arrays and of PyTorch's tensors on a GPU."""

import sys
from functools import cache
from typing import Any, NamedTuple, Protocol

from gemmlab.model import FORMATS


class Place(NamedTuple):
    """Where a matrix lies. The steps from row to row and from column to column are in elements."""

    address: int
    steps: tuple[float, ...]


class Framework(Protocol):
    name: str
    module: Any
    formats: dict[Any, str]  # gemmlab's names for its dtypes
    out_of_memory: type[Exception]

    def device(self, matrices: tuple[Any, ...]) -> int | None:
        """The GPU that holds them all. None if there is none, or if they are more than their values."""

    def place(self, matrix: Any) -> Place: ...

    def stream(self, device: int) -> int: ...

    def empty(self, shape: tuple[int, ...], dtype: Any, device: int) -> Any: ...

    def in_rows(self, matrix: Any) -> Any:
        """A row-major copy."""

    def allows_tf32(self) -> bool: ...

    def note_write(self, matrix: Any) -> None: ...


class Cupy:
    name = "cupy"

    def __init__(self) -> None:
        self.module = sys.modules["cupy"]
        self.formats = {row.dtype: name for name, row in FORMATS.items()}
        self.out_of_memory = self.module.cuda.memory.OutOfMemoryError

    def device(self, matrices: tuple[Any, ...]) -> int | None:
        current: int = self.module.cuda.runtime.getDevice()
        are_here = all(type(x) is self.module.ndarray and x.data.device_id == current for x in matrices)
        return current if are_here else None

    def place(self, matrix: Any) -> Place:
        (down, across), size = matrix.strides, matrix.itemsize
        return Place(matrix.data.ptr, (down / size, across / size))

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def empty(self, shape: tuple[int, ...], dtype: Any, device: int) -> Any:
        return self.module.empty(shape, dtype)

    def in_rows(self, matrix: Any) -> Any:
        return matrix.copy("C")

    def allows_tf32(self) -> bool:
        return False

    def note_write(self, matrix: Any) -> None:
        pass


class Torch:
    name = "torch"

    def __init__(self) -> None:
        self.module = torch = sys.modules["torch"]
        self.formats = {getattr(torch, row.dtype.name): name for name, row in FORMATS.items()}
        self.out_of_memory = torch.cuda.OutOfMemoryError
        self._plain = torch.Tensor, torch.nn.Parameter

    def device(self, matrices: tuple[Any, ...]) -> int | None:
        torch = self.module
        if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled():
            return None
        is_recorded, device = torch.is_grad_enabled(), matrices[0].get_device()
        for x in matrices:
            is_plain = type(x) in self._plain and x.is_cuda and x.layout is torch.strided and not x.is_neg()
            if not is_plain or x.get_device() != device or (is_recorded and x.requires_grad):
                return None
        # Under vmap a tensor has no memory of its own, and in forward mode it has a derivative.
        is_transformed = torch._C._are_functorch_transforms_active()
        return None if is_transformed or torch.autograd.forward_ad._current_level >= 0 else int(device)

    def place(self, matrix: Any) -> Place:
        return Place(matrix.data_ptr(), matrix.stride())

    def stream(self, device: int) -> int:
        return int(self.module.cuda.current_stream(device).cuda_stream)

    def empty(self, shape: tuple[int, ...], dtype: Any, device: int) -> Any:
        return self.module.empty(shape, dtype=dtype, device=device)

    def in_rows(self, matrix: Any) -> Any:
        return matrix.clone(memory_format=self.module.contiguous_format)

    def allows_tf32(self) -> bool:
        settings = self.module.backends.cuda.matmul
        return bool(
            settings.fp32_precision == "tf32" if hasattr(settings, "fp32_precision") else settings.allow_tf32
        )

    def note_write(self, matrix: Any) -> None:
        """So that autograd can tell if a tensor that it had saved was overwritten."""
        self.module.autograd.graph.increment_version(matrix)


@cache
def framework_of(kind: type) -> Framework | None:
    packages = {each.__module__.partition(".")[0] for each in kind.__mro__}
    return Torch() if "torch" in packages else Cupy() if "cupy" in packages else None
