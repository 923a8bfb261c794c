"""NumPy's matmul, then passes for the bias and the activation: the library baseline for a layer on the CPU.

Nothing is fused, so the passes show at a small k. NumPy has no erf, so GELU takes SciPy's. Narrow types are
widened within the call.
"""

# /// kernel
# operation = "linear"
# dtypes = [
#     "float32", "float64", "float16", "float16:float32", "bfloat16", "bfloat16:float32",
#     "float8_e4m3", "float8_e4m3:float16", "float8_e4m3:float32",
# ]
# transposes = ["none", "a", "b", "both"]
# options = {activation = ["none", "relu", "gelu", "gelu_tanh", "swiglu"]}
# device = "cpu"
# ///

import numpy as np

from gemmlab.kernel import Array, Call


def prepare(a: Array, b: Array, bias: Array, c: Array, activation: str) -> Call:
    sums, width = c.dtype if c.itemsize >= 4 else np.float32, c.shape[1]
    z = c if sums == c.dtype and activation != "swiglu" else np.empty((len(c), len(bias)), sums)
    if activation == "gelu":
        from scipy.special import ndtr

    @np.errstate(over="ignore")
    def call() -> None:
        np.matmul(a.astype(sums, copy=False), b.astype(sums, copy=False), out=z)
        np.add(z, bias.astype(sums, copy=False), out=z)
        if activation == "relu":
            np.maximum(z, 0, out=z)
        elif activation == "gelu":
            np.multiply(z, ndtr(z), out=z)
        elif activation == "gelu_tanh":
            np.multiply(z, 0.5 + 0.5 * np.tanh(0.7978845608028654 * z * (1 + 0.044715 * z * z)), out=z)
        if activation == "swiglu":
            c[...] = z[:, :width] / (1 + np.exp(-z[:, :width])) * z[:, width:]
        elif z is not c:
            c[...] = z

    return call
