// The multiply of gpu_shallow: a block fetches `depth` of k for its tile at once, which is mostly all of it.
//
// `down` x `across` threads cover the tile, each with ROWS x COLUMNS sums. A thread's rows are `down` apart, and
// its runs of columns `across` runs apart, so that adjacent threads write to adjacent places. Adjacent blocks have
// tiles side by side, or with DOWN_FIRST one above the other.
#include "../cuda/async_copy.cuh"
#include "../cuda/quads.cuh"

// Elements of B or C that one instruction moves.
struct alignas(B_RUN * sizeof(T)) Run {
    T at[B_RUN];
};
constexpr int RUNS = COLUMNS / B_RUN;

// `depth` is in whole quads, and is filled up with zeros. A's rows are `pitch` elements apart in shared memory.
extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    multiply(int m, int n, int k, unsigned down, unsigned across, unsigned depth, unsigned pitch, const T* a,
             const T* b, T* c)
{
    extern __shared__ Quad memory[];
    const unsigned height = down * ROWS, width = across * COLUMNS;
    T *const tile_a = memory[0].at, *const tile_b = tile_a + height * pitch;
    const unsigned x = threadIdx.x % across, y = threadIdx.x / across;
    const unsigned in_a_line = DOWN_FIRST ? (m - 1) / height + 1 : (n - 1) / width + 1;
    const unsigned line = blockIdx.x / in_a_line, along = blockIdx.x % in_a_line;
    const int top = (DOWN_FIRST ? along : line) * height, left = (DOWN_FIRST ? line : along) * width;
    const unsigned rows_left = m - top, columns_left = n - left, in_a_row = depth / A_RUN;
    const auto column_of = [&](int j) { return (x + j * across) * B_RUN; };

    Run sums[ROWS][RUNS] = {};
#pragma unroll 1
    for (unsigned start = 0; start < k; start += depth) {
        if (start) __syncthreads();  // The last slab has been used.
        for (unsigned place = threadIdx.x; place < height * in_a_row; place += blockDim.x) {
            const unsigned row = place / in_a_row, step = place % in_a_row * A_RUN;
            copy_async<A_RUN * sizeof(T)>(tile_a + row * pitch + step, a + size_t(top + row) * k + start + step,
                                          row < rows_left && start + step < k);
        }
        for (unsigned step = y; step < depth; step += down)
#pragma unroll
            for (int j = 0; j < RUNS; ++j)
                copy_async<sizeof(Run)>(tile_b + step * width + column_of(j),
                                        b + size_t(start + step) * n + left + column_of(j),
                                        start + step < k && column_of(j) < columns_left);
        close_batch();
        await_batches<0>();
        __syncthreads();

#pragma unroll 1
        for (unsigned step = 0; step < depth; step += 4) {
            Run from_b[4][RUNS];
#pragma unroll
            for (int p = 0; p < 4; ++p)
#pragma unroll
                for (int j = 0; j < RUNS; ++j)
                    from_b[p][j] = reinterpret_cast<const Run&>(tile_b[(step + p) * width + column_of(j)]);
#pragma unroll
            for (int i = 0; i < ROWS; ++i) {
                const Quad from_a = quad(tile_a[(y + i * down) * pitch + step]);
#pragma unroll
                for (int p = 0; p < 4; ++p)
#pragma unroll
                    for (int e = 0; e < COLUMNS; ++e)
                        sums[i][e / B_RUN].at[e % B_RUN] += from_a.at[p] * from_b[p][e / B_RUN].at[e % B_RUN];
            }
        }
    }

    c += size_t(top + y) * n + left;
#pragma unroll
    for (int i = 0; i < ROWS; ++i, c += size_t(down) * n)
#pragma unroll
        for (int j = 0; j < RUNS; ++j)
            if (y + i * down < rows_left && column_of(j) < columns_left)
                reinterpret_cast<Run&>(c[column_of(j)]) = sums[i][j];
}
