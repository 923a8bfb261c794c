# Each fast kernel against its library, on noise and on matrices like those that programs multiply.
#
# It has one short round, as the references take longer than the timing. They need 32 GB of disk with a GPU.

rounds: 1
budget: 0.1
roofs: false

experiments:
  values_float32:
    dtype: float32
    values: &families [uniform, wide, softmax, markov, decaying, graded, sparse, triangular]
    shapes: [4096]
    kernels: [gpu_cublas, gpu_auto, gpu_split, gpu_fused]
    baseline: gpu_cublas

  values_sizes:
    dtype: float32
    values: [uniform, markov] # an easy case for gpu_split, and a hard one
    shapes: [1024, 2048, 4097, 8192]
    kernels: [gpu_cublas, gpu_auto, gpu_split]
    baseline: gpu_cublas

  values_streams:
    dtype: float32
    values: *families
    shapes: [4096]
    kernels: [stream_pipelined, stream_split]
    baseline: stream_pipelined

  values_float64:
    dtype: float64
    values: *families
    shapes: [8192]
    kernels: [gpu_cublas, gpu_residues]
    baseline: gpu_cublas

  values_cpu:
    dtype: float32
    values: *families
    shapes: [1024]
    kernels: [cpu_numpy, omp_packed]
    baseline: cpu_numpy
