"""Keep a kernel's floating-point state from the checks, and notice what it leaves changed."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_libm = ctypes.CDLL(None)

_BYTES = 256  # room for any fenv_t
_MXCSR = 224  # the bit at which SSE's register starts in fenv_t, after x87's
_FLUSHING = "subnormals flushed"
_X87_STACK = "x87's registers full (MMX code must end with `emms`)"
# The bits of fenv_t that a function must leave as it found them.
_PRESERVED = {
    "x86_64": {
        "the rounding mode changed": 0xC00 | 0x6000 << _MXCSR,
        _FLUSHING: 0x8040 << _MXCSR,
        "floating-point traps on": 0x3F | 0x1F80 << _MXCSR,
        "x87's precision changed": 0x300,
        _X87_STACK: 0xFFFF << 64,
    },
    "aarch64": {
        "the rounding mode changed": 0xC00000,
        _FLUSHING: 0x1080000,
        "floating-point traps on": 0x9F00,
    },
}.get(platform.machine(), {})

# fesetenv does not empty x87's stack, but taking a long double result pops it, whatever the function.
_pop_x87 = ctypes.CFUNCTYPE(ctypes.c_longdouble)(("getpid", _libm))


class KernelModes:
    """Each call starts in our state, but flushes if the kernel has asked for it: -ffast-math does so once, on load."""

    def __init__(self) -> None:
        self.left: list[str] = []  # the first changes that outlasted a call
        self._ours, self._its = (ctypes.create_string_buffer(_BYTES) for _ in range(2))
        _libm.fegetenv(self._ours)
        _libm.fegetenv(self._its)

    @contextmanager
    def applied(self) -> Iterator[None]:
        _libm.fesetenv(self._its)
        try:
            yield
        finally:
            _libm.fegetenv(self._its)
            _libm.fesetenv(self._ours)
            ours, its = (int.from_bytes(each.raw, "little") for each in (self._ours, self._its))
            changed = ours ^ its
            self._its.raw = (ours ^ changed & _PRESERVED.get(_FLUSHING, 0)).to_bytes(_BYTES, "little")
            left = [what for what, bits in _PRESERVED.items() if changed & bits]
            self.left = self.left or left
            if _X87_STACK in left:
                for _ in range(8):
                    _pop_x87()
