// gpu_warptiled's plan on the tensor cores, for 16-bit floats on Ampere and newer.
//
// One `mma.sync` has a warp multiply 16 x 16 of A by 16 x 8 of B and add the result to float32 sums. That is so
// fast that feeding it is the whole problem. `ldmatrix` loads a warp's operands from shared memory in just the
// layout that it wants, and can transpose on the way, so B may be stored either way. `cp.async` fills shared
// memory without passing through registers, several slabs ahead of the one that is being multiplied. It moves
// 16 aligned bytes, so other matrices are fetched element by element, at a fraction of the speed.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float16", "bfloat16", "float16:float32", "bfloat16:float32"]
// transposes = ["none", "b"]
// compute_capability = ">=8.0"
// tensor_cores = true
// params = {TILE_M = 128, TILE_N = 128, BLOCK = 128, STAGES = 3, BAND = 8}
// block = ["BLOCK", 1]
// tile = ["TILE_N", "TILE_M"]
// shared_bytes = "STAGES * (TILE_M + TILE_N) * 64 * sizeof(T)"
// ///
#include "async_copy.cuh"
#include "mma.cuh"

constexpr int DEPTH = 64, STEPS = DEPTH / 16;  // A slab's share of k, and the mma's that it takes.
constexpr int WARP_TILE = 64, SQUARES = WARP_TILE / 16;
static_assert(BLOCK / 32 * WARP_TILE * WARP_TILE == TILE_M * TILE_N, "the warps' tiles must cover the block's");
static_assert(STAGES >= 2, "one slab must arrive while another is multiplied");

struct Slab {
    Tile<TILE_M, DEPTH> a;
    Tile<TRANSPOSE_B ? TILE_N : DEPTH, TRANSPOSE_B ? DEPTH : TILE_N> b;
};

using Sums = float[SQUARES][2 * SQUARES][4];  // A lane's four, of each 16 x 8 piece of the warp's tile.

// What a warp needs of A and B for one step: 16 x 16 squares, down its tile and across it.
struct Fragment {
    unsigned a[SQUARES][4], b[SQUARES][4];

    __device__ __forceinline__ void read(Slab& slab, int step, int row, int column)
    {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < SQUARES; ++i) {
            slab.a.read<false>(a[i], row + 16 * i + lane % 16, 2 * step + lane / 16);
            if (TRANSPOSE_B)
                slab.b.read<false>(b[i], column + 16 * i + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
            else
                slab.b.read<true>(b[i], 16 * step + lane % 16, column / CHUNK + 2 * i + lane / 16);
        }
    }

    // Snaking through the tile makes each mma share an operand with the last.
    __device__ __forceinline__ void multiply_into(Sums& sums) const
    {
#pragma unroll
        for (int i = 0; i < SQUARES; ++i)
#pragma unroll
            for (int turn = 0; turn < 2 * SQUARES; ++turn) {
                const int j = i % 2 ? 2 * SQUARES - 1 - turn : turn;
                mma(sums[i][j], a[i], &b[j / 2][j % 2 * 2]);
            }
    }
};

__device__ inline void store_pair(Matrix<TC> C, long long row, long long column, const float* sums)
{
    struct alignas(2 * sizeof(TC)) Pair {
        TC first, second;
    };
    if (row >= C.rows || column >= C.columns) return;
    TC* target = C.data + row * C.columns + column;
    if (C.aligned(2)) {
        *reinterpret_cast<Pair*>(target) = {TC(sums[0]), TC(sums[1])};
    } else {
        target[0] = TC(sums[0]);
        if (column + 1 < C.columns) target[1] = TC(sums[1]);
    }
}

template <bool ALIGNED>
__device__ __forceinline__ void multiply(Matrix<const T> A, Matrix<const T> B, Matrix<TC> C, Slab* slabs)
{
    // Blocks go down a band of tiles before they go across, so those that run together share more of the L2 cache.
    const unsigned band = blockIdx.y / BAND * BAND, height = min(BAND, gridDim.y - band);
    const unsigned place = (blockIdx.y - band) * gridDim.x + blockIdx.x;
    const int top = (band + place % height) * TILE_M, left = place / height * TILE_N;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int row = warp / (TILE_N / WARP_TILE) * WARP_TILE, column = warp % (TILE_N / WARP_TILE) * WARP_TILE;
    const unsigned count = (A.columns - 1) / DEPTH + 1;

    // Past the end of k it fetches zeros, which keeps the number of groups in flight the same.
    const auto fetch = [&](Slab& slab, unsigned index) {
        slab.a.fetch<ALIGNED>(A, top, index * DEPTH);
        if (TRANSPOSE_B)
            slab.b.fetch<ALIGNED>(B, left, index * DEPTH);
        else
            slab.b.fetch<ALIGNED>(B, index * DEPTH, left);
        close_batch();
    };
#pragma unroll 1
    for (int index = 0; index < STAGES; ++index) fetch(slabs[index], index);
    await_batches<STAGES - 1>();
    __syncthreads();

    Sums sums = {};
    Fragment fragments[2];
    fragments[0].read(slabs[0], 0, row, column);
#pragma unroll 1
    for (unsigned index = 0, current = 0; index < count; ++index) {
#pragma unroll
        for (int step = 0; step < STEPS - 1; ++step) {
            fragments[(step + 1) % 2].read(slabs[current], step + 1, row, column);
            fragments[step % 2].multiply_into(sums);
        }
        // The last step is already in registers, so its arithmetic covers the change of slabs. The one barrier
        // says both that the next slab has landed, and that every warp is done with this one.
        await_batches<STAGES - 2>();
        __syncthreads();
        Slab& spent = slabs[current];
        current = current == STAGES - 1 ? 0 : current + 1;
        fragments[0].read(slabs[current], 0, row, column);
        fetch(spent, index + STAGES);
        fragments[1].multiply_into(sums);
    }
    await_batches<0>();

#pragma unroll
    for (int i = 0; i < 2 * SQUARES; ++i)
#pragma unroll
        for (int j = 0; j < 2 * SQUARES; ++j)
            store_pair(C, 8ll * i + top + row + lane / 4, 8ll * j + left + column + lane % 4 * 2,
                       &sums[i / 2][j][i % 2 * 2]);
}

extern "C" __global__ void __launch_bounds__(BLOCK, 1) matmul(int m, int n, int k, const T* a, const T* b, TC* c)
{
    extern __shared__ __align__(128) Slab slabs[];
    const Matrix<const T> A{a, m, k}, B{b, TRANSPOSE_B ? n : k, TRANSPOSE_B ? k : n};
    if (A.aligned(CHUNK) && B.aligned(CHUNK))
        multiply<true>(A, B, {c, m, n}, slabs);
    else
        multiply<false>(A, B, {c, m, n}, slabs);
}
