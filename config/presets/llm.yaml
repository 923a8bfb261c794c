# The products in a layer of Llama-3-8B, in bfloat16, with the weights stored n x k as PyTorch keeps them.
# m is the number of tokens: a few when generating, and thousands when reading a prompt or training.

experiments:
  llm:
    operation: matmul
    dtype: bfloat16
    transpose: b
    shapes:
      - {m: &tokens [1, 16, 128, 512, 4096], n: 6144, k: 4096} # queries, keys and values
      - {m: *tokens, n: 4096, k: 4096} # attention's output
      - {m: *tokens, n: 28672, k: 4096} # gate and up
      - {m: *tokens, n: 4096, k: 14336} # down
    kernels: [gpu_cublas, gpu_auto, gpu_mma, gpu_wgmma]
    baseline: gpu_cublas
