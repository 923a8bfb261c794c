# The fast GPU kernels on shapes that they were not tuned to, and on those where they are known to lose.
#
# The first three experiments were drawn at random after tuning, log-uniformly, every second shape in multiples of 16.

rounds: 1
budget: 0.05
roofs: false

experiments:
  small: &drawn # all sizes from 32 to 512
    shapes: [
      324x281x296, 64x128x256, 307x85x178, 64x128x64, 260x170x64,
      48x320x400, 427x353x114, 64x128x320, 37x167x78, 64x256x336,
    ]
    kernels: [gpu_cublas, gpu_auto]
    baseline: gpu_cublas

  thin: # one size up to 128, and two from 512 to 16384
    <<: *drawn
    shapes: [
      4892x103x5179, 16x2272x4336, 6313x54x5956, 16x8144x2752, 2971x5x4047,
      14464x1088x16, 13392x2952x82, 7040x16x560, 2x2792x4219, 7984x10944x16,
    ]

  middling: # all from 512 to 3072
    <<: *drawn
    shapes: [
      1932x2199x2796, 1040x1344x2256, 949x1658x554, 2032x1232x2448, 648x1442x1353,
      1216x1184x624, 1708x860x1232, 704x880x720, 1303x939x2216, 688x1504x1232,
    ]

  losses_float32:
    <<: *drawn
    shapes: [250254x28x102, 64x18232x40, 1x4725x5102]

  shapes_bfloat16:
    <<: *drawn
    dtype: bfloat16
    transpose: [none, b]
    shapes: [4096, 4097, 4100, 3001x5003x4099, 770x5288x2304]

  shapes_float64:
    dtype: float64
    shapes: [1024, 2048, 4096, 8192x8192x512]
    kernels: [gpu_cublas, gpu_residues]
    baseline: gpu_cublas

  shapes_streams:
    values: [uniform, markov, decaying]
    shapes: [4096]
    kernels: [stream_pipelined, stream_split]
    baseline: stream_pipelined
