"""Uses all of gemmlab.kernel, a helper module, and params of each type."""

# /// kernel
# operation = "matmul"
# device = "cpu"
# params = {COUNT = 3, NAME = "mine", SHARE = 0.5}
# uses = ["macros"]
# ///
import ctypes

import _helper
import numpy as np

from gemmlab import kernel


def prepare(a: kernel.Array, b: kernel.Array, c: kernel.Array, **params) -> kernel.Call:
    assert params == {"COUNT": 3, "NAME": "mine", "SHARE": 0.5}
    assert all(isinstance(array, np.ndarray) and array.flags.c_contiguous for array in (a, b, c))
    library = kernel.compile("sizes.h", SCALE=5)
    assert isinstance(library, ctypes.CDLL)
    assert library.scaled_size() == 5 * a.itemsize
    return kernel.prepare(_helper.INNER, a, b, c, STEP=3)
