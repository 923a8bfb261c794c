# The config of the run `h200`: the first experiment of the `paper` preset, alone.
rounds: 5

experiments:
  gpu_ladder:
    operation: matmul
    dtype: float32
    shapes: [1024, 2048, 4096, 8192]
    kernels: [gpu_naive, gpu_tiled, gpu_registers, gpu_warptiled, gpu_split, gpu_cublas]
    baseline: gpu_cublas
