"""From a kernel's file to the call that is timed: a file for each toolchain, which fulfils the contract in `base`."""

from gemmlab.toolchains.base import Toolchain
from gemmlab.toolchains.cc import Cc, Cxx, Fc
from gemmlab.toolchains.nvcc import Nvcc
from gemmlab.toolchains.nvrtc import Nvrtc
from gemmlab.toolchains.opencl import OpenCl
from gemmlab.toolchains.python import Python
from gemmlab.toolchains.sycl import Sycl

TOOLCHAINS: dict[str, Toolchain] = {
    each.name: each for each in (Cc(), Cxx(), Fc(), Nvrtc(), Nvcc(), OpenCl(), Sycl(), Python())
}
