// The last pass of gpu_split: recomputes elements in float64, from the original A and B.
//
// Most inputs leave none. After float16 they are the few that are listed. After bfloat16 they are the patches in
// which a lift may have made a sum overflow, which takes values under 1e-36 and others over 4e6.
#include "../overlap.cuh"
#include "split.cuh"

constexpr int THREADS = 256;
constexpr int AHEAD = 16;  // loads that a thread has in flight

// How far an element lies from the first.
DEVICE size_t in_a(Shape shape, size_t row, size_t p) { return A_TRANSPOSED ? p * shape.m + row : row * shape.k + p; }
DEVICE size_t in_b(Shape shape, size_t p, size_t column) {
    return B_TRANSPOSED ? column * shape.k + p : p * shape.n + column;
}

// The whole block computes one element.
DEVICE void repair_element(Shape shape, const float* a_row, const float* b_column, float* element) {
    __shared__ double of_warp[THREADS / 32];
    double sum = 0;
    for (size_t first = threadIdx.x; first < shape.k; first += AHEAD * THREADS) {
        float left[AHEAD], right[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            const size_t p = first + i * THREADS;
            left[i] = p < shape.k ? a_row[in_a(shape, 0, p)] : 0;
            right[i] = p < shape.k ? b_column[in_b(shape, p, 0)] : 0;
        }
#pragma unroll
        for (int i = 0; i < AHEAD; i++) sum += double(left[i]) * right[i];
    }
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < THREADS / 32; warp++) sum += of_warp[warp];
        *element = sum;
    }
    __syncthreads();
}

// Each thread computes ROWS elements of one column. The pointers are those of the patch's corner.
DEVICE void repair_patch(Shape shape, int rows, int columns, const float* a, const float* b, float* c) {
    constexpr int ROWS = PATCH_M * PATCH_N / THREADS;
    static_assert(PATCH_M * AHEAD == THREADS, "each thread stages one value of A");
    __shared__ double staged[PATCH_M][AHEAD];
    const int column = threadIdx.x % PATCH_N, top = threadIdx.x / PATCH_N * ROWS;
    const int a_row = threadIdx.x / AHEAD, a_step = threadIdx.x % AHEAD;
    double sums[ROWS] = {};
    for (size_t first = 0; first < shape.k; first += AHEAD) {
        float right[AHEAD];
#pragma unroll
        for (int p = 0; p < AHEAD; p++)
            right[p] = column < columns && first + p < shape.k ? b[in_b(shape, first + p, column)] : 0;
        const bool inside = a_row < rows && first + a_step < shape.k;
        staged[a_row][a_step] = inside ? a[in_a(shape, a_row, first + a_step)] : 0;
        __syncthreads();
#pragma unroll
        for (int p = 0; p < AHEAD; p++)
#pragma unroll
            for (int i = 0; i < ROWS; i++) sums[i] += staged[top + i][p] * right[p];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        if (top + i < rows && column < columns) c[size_t(top + i) * shape.n + column] = sums[i];
}

DEVICE bool is_finite(Shape shape, int rows, int columns, const float* patch) {
    bool finite = true;
    for (int place = threadIdx.x; place < PATCH_M * PATCH_N; place += THREADS) {
        const int i = place / PATCH_N, j = place % PATCH_N;
        if (i < rows && j < columns) finite &= isfinite(patch[size_t(i) * shape.n + j]);
    }
    return __syncthreads_and(finite);
}

extern "C" __global__ __launch_bounds__(THREADS, 2)
void repair(Shape shape, const float* a, const float* b, float* c, const Status* status, const Element* repairs) {
    await_last_pass();
    const unsigned listed = status->in_bfloats(shape) ? 0 : status->listed;
    for (unsigned job = blockIdx.x; job < listed; job += gridDim.x) {
        const auto [row, column] = repairs[job];
        repair_element(shape, a + in_a(shape, row, 0), b + in_b(shape, 0, column), c + size_t(row) * shape.n + column);
    }

    const unsigned across = shape.padded_n / PATCH_N;
    const unsigned patches = status->overflowed ? shape.padded_m / PATCH_M * across : 0;
    for (unsigned job = blockIdx.x; job < patches; job += gridDim.x) {
        const int top = job / across * PATCH_M, left = job % across * PATCH_N;
        const int rows = shape.m - top, columns = shape.n - left;
        float* patch = c + size_t(top) * shape.n + left;
        if (!is_finite(shape, rows, columns, patch))
            repair_patch(shape, rows, columns, a + in_a(shape, top, 0), b + in_b(shape, 0, left), patch);
    }
}
