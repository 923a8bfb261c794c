"""bfloat16 and float16 on Hopper's tensor cores, for a C that is too thin or too small for gpu_wgmma.

A language model that generates text multiplies a few rows by a large matrix of weights. Each weight is read once
and used a few times, so the memory sets the speed, and it reaches its own only if most multiprocessors ask at once.
gpu_wgmma's tiles of 128 rows give work to few of them, and most of that on padding.

Here the tile is cut to fit C, and k is shared out until the GPU is full, as in gpu_fused. Up to eight blocks form
a cluster and add their parts in shared memory, in float32 and in a fixed order. Where whole tiles fill the GPU, the L2
cache sets the speed instead, so two or four that need the same lines share their loads. A matrix that few blocks fetch
is marked to leave that cache first, so that it pushes nothing else out.

A tile is WIDE along C's longer side, and NARROW along the other. A param of 0 is chosen to suit the shape.
"""

# /// kernel
# operation = "matmul"
# device = "gpu"
# dtypes = ["bfloat16", "float16", "bfloat16:float32", "float16:float32"]
# transposes = ["none", "a", "b", "both"]
# compute_capability = "==9.0"
# tensor_cores = true
# params = {WIDE = 0, NARROW = 0, PARTS = 0, CLUSTER = 0}
# ///

from gemmlab.peak.skinny.plan import plan  # noqa: F401
