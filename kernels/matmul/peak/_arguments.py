"""A kernel's arguments, as the driver takes them."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

import cupy
import numpy as np
from cuda.bindings import driver

from gemmlab.kernel import Array

MAP_BYTES, MAP_ALIGNMENT = 128, 64


def check(status: driver.CUresult, what: str) -> None:
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA failed to {what}: {status.name}")


@dataclass(frozen=True)
class TensorMap:
    """A matrix for Hopper's copy engine, which moves it a box at a time. Sizes are rows by columns."""

    address: int
    itemsize: int
    size: tuple[int, int]
    pitch: int  # in bytes
    box: tuple[int, int]
    swizzled: bool

    def encode(self) -> bytes:
        swizzles = driver.CUtensorMapSwizzle
        status, encoded = driver.cuTensorMapEncodeTiled(
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * self.itemsize}"),
            2,
            self.address,
            [driver.cuuint64_t(size) for size in reversed(self.size)],
            [driver.cuuint64_t(self.pitch)],
            [driver.cuuint32_t(size) for size in reversed(self.box)],
            [driver.cuuint32_t(1)] * 2,  # every element of the box
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzles.CU_TENSOR_MAP_SWIZZLE_128B if self.swizzled else swizzles.CU_TENSOR_MAP_SWIZZLE_NONE,
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,  # zeros
        )
        check(status, "make a tensor map")
        return ctypes.string_at(encoded.getPtr(), MAP_BYTES)


class Arguments:
    """A CuPy array is passed as its address, and a NumPy value or a list of tensor maps by value."""

    def __init__(self, arguments: tuple[Array, ...]) -> None:
        self._values: list[Array] = []
        self._pointers: list[tuple[ctypes.c_uint64, int]] = []
        self._maps: list[tuple[driver.CUtensorMap, int]] = []
        self._places = np.array([self._place(each) for each in arguments], np.uint64)
        self.address = self._places.ctypes.data

    def move(self, moved: Callable[[int], int]) -> None:
        """Points them at other memory of the same alignment, which spares `gemmlab.matmul` a new `prepare`."""
        for pointer, address in self._pointers:
            pointer.value = moved(address)
        for encoded, address in self._maps:
            check(driver.cuTensorMapReplaceAddress(encoded, moved(address))[0], "move a tensor map")

    def _place(self, argument: Array) -> int:
        if isinstance(argument, cupy.ndarray):
            self._pointers.append((pointer := ctypes.c_uint64(argument.data.ptr), argument.data.ptr))
            return ctypes.addressof(pointer)
        if not isinstance(argument, list):
            self._values.append(value := np.asarray(argument))
            return value.ctypes.data
        self._values.append(room := np.empty(len(argument) * MAP_BYTES + MAP_ALIGNMENT, np.uint8))
        first = room.ctypes.data + -room.ctypes.data % MAP_ALIGNMENT
        for index, each in enumerate(argument):
            ctypes.memmove(place := first + index * MAP_BYTES, each.encode(), MAP_BYTES)
            self._maps.append((driver.CUtensorMap(_ptr=place), each.address))
        return first
