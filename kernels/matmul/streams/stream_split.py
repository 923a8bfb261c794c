"""The pipeline of stream_pipelined around gpu_split.

With cuBLAS the multiplication is the longest of the three stages, and the copies hide behind it. gpu_split
turns that around: the multiplication hides behind the copies, and the bus sets the time. It has fewer panels,
as each block of C packs its own copy of the two that it needs.
"""

# /// kernel
# operation = "matmul"
# dtypes = ["float32"]
# device = "gpu"
# scope = "host"
# compute_capability = "==9.0"
# tensor_cores = true
# params = {PANELS = 4, STREAMS = 2}
# uses = ["_pipeline.py", "_streams.py", "gpu_split"]
# ///

from _pipeline import pipeline

from gemmlab.kernel import Array, Call


def prepare(a: Array, b: Array, c: Array, PANELS: int, STREAMS: int) -> Call:
    return pipeline("gpu_split", a, b, c, PANELS, STREAMS)
