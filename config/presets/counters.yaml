# Why coalescing, padding and alignment do or do not help, by the GPU's own counters.
# It needs Nsight Compute: docs/observing.md says how to get it, and how to read the tables.
roofs: false

experiments:
  coalescing:
    operation: matmul
    dtype: float32
    shapes: [2048]
    kernels: [gpu_uncoalesced, gpu_naive]
    baseline: gpu_naive
    observe: [counters]

  padding:
    operation: matmul
    dtype: float32
    shapes: [2048]
    kernels: [gpu_tiled, gpu_padded, gpu_tiled_transposed]
    sweep: {PAD: [0, 1]}
    baseline: gpu_tiled
    observe: [counters]

  # With 4001 rows, columns start off the memory's 32-byte sectors unless they are padded.
  alignment:
    operation: add
    dtype: float32
    shapes: [[4001, 8000]]
    kernels: [gpu_naive]
    sweep: {align: [4, 128], MB: [128], NB: [2]}
    observe: [counters]
