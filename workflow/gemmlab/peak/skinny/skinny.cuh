// The multiply of gpu_skinny. A block takes one tile of C and one part of k.
//
// The tensor cores' first operand has 64 lines, and their second any multiple of 8. So the tile's long side comes
// first, whether it is A's or B's: each of GROUPS consumer warpgroups has 64 of its WIDE lines, against all the
// NARROW ones. A last warp has the copy engine fill a ring of slabs, each DEPTH boxes along k.
//
// A cluster has either CLUSTER parts of one tile, or the tiles BESIDE each other that need the same wide lines. Those
// take turns to fetch a box for all.
#include "../common/overlap.cuh"
#include "../hopper/boxes.cuh"
#include "../hopper/ring.cuh"

constexpr int WIDE = GROUPS * BOX, NARROW = MMA_COLUMNS;
constexpr int CONSUMERS = GROUPS * 128, THREADS = CONSUMERS + 32;
static_assert(CLUSTER == 1 || BESIDE == 1, "a cluster shares either k or lines");

// A box that runs across the lines always has 64 of them. One that runs along k has as many as the tile.
constexpr int NARROW_BOXES = NARROW_ACROSS ? (NARROW - 1) / BOX + 1 : 1;
constexpr int LAYER_BYTES = (WIDE + (NARROW_ACROSS ? NARROW_BOXES * BOX : NARROW)) * LINE_BYTES;
constexpr int SLAB_BYTES = DEPTH * LAYER_BYTES;

// The tile as it lies in C. On its way out it takes the ring's place, with padding that spreads a column over the banks.
constexpr int ROWS = WIDE_IS_A ? WIDE : NARROW, COLUMNS = WIDE_IS_A ? NARROW : WIDE, PITCH = COLUMNS + 4;

using Wide = Operand<WIDE_ACROSS, WIDE_ONCE>;
using Narrow = Operand<NARROW_ACROSS>;

DEVICE void fetch_slab(unsigned to, unsigned barrier, Wide wide, Narrow narrow, int batch, int wide_line, int narrow_line,
                       int p) {
    barrier_announce(barrier, SLAB_BYTES);
#pragma unroll
    for (int i = 0; i < GROUPS; i++)
#pragma unroll
        for (int layer = 0; layer < DEPTH; layer++)
            if ((unsigned(p) / BOX + layer) % BESIDE == blockIdx.x % BESIDE)
                wide.load_async<BESIDE>(to + layer * LAYER_BYTES + i * BOX_BYTES, batch, wide_line + i * BOX, p + layer * BOX, barrier);
#pragma unroll
    for (int i = 0; i < NARROW_BOXES; i++)
#pragma unroll
        for (int layer = 0; layer < DEPTH; layer++)
            narrow.load_async<1>(to + layer * LAYER_BYTES + (GROUPS + i) * BOX_BYTES, batch, narrow_line + i * BOX,
                                 p + layer * BOX, barrier);
}

DEVICE void add_slab(float (&sums)[128], unsigned slab, int group, bool add) {
    mma_begin(sums);
#pragma unroll
    for (int layer = 0; layer < DEPTH; layer++, slab += LAYER_BYTES)
#pragma unroll
        for (int p = 0; p < BOX; p += 16)
            mma<WIDE_ACROSS, NARROW_ACROSS>(sums, Wide::describe(slab + group * BOX_BYTES, p),
                                            Narrow::describe(slab + GROUPS * BOX_BYTES, p), add || layer + p > 0);
    mma_commit();
}

// Takes sums in the order of wgmma.cuh.
DEVICE void stage(const float (&sums)[128], float* tile) {
    const int first_wide = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, first_narrow = threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < NARROW / 2; i++) {
        const int wide = first_wide + i / 2 % 2 * 8, narrow = first_narrow + i / 4 * 8 + i % 2;
        tile[WIDE_IS_A ? wide * PITCH + narrow : narrow * PITCH + wide] = sums[i];
    }
}

// The cluster's blocks share out the tile's rows, and add its parts in a fixed order. A thread keeps to four columns.
template <int IN_A_RUN> DEVICE void add_and_store(const float* tile, Epilogue c) {
    constexpr int QUADS = COLUMNS / 4, AT_ONCE = THREADS / QUADS, STRIDE = CLUSTER * AT_ONCE;
    constexpr int TURNS = (ROWS - 1) / STRIDE + 1, MOST = CLUSTER <= 4 ? 5 : 2, AHEAD = TURNS < MOST ? TURNS : MOST;
    const int top = blockIdx.x % CLUSTER * AT_ONCE + threadIdx.x / QUADS, left = threadIdx.x % QUADS * 4;
    if (threadIdx.x >= AT_ONCE * QUADS || left >= c.columns) return;
#pragma unroll 1
    for (int row = top; row < c.rows; row += AHEAD * STRIDE) {
        float4 parts[AHEAD][CLUSTER];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            const float* place = tile + min(row + i * STRIDE, ROWS - 1) * PITCH + left;
#pragma unroll
            for (int rank = 0; rank < CLUSTER; rank++)
                parts[i][rank] = CLUSTER == 1 ? *reinterpret_cast<const float4*>(place)
                                              : cluster_load(in_block(shared_address(place), rank), row + i * STRIDE < c.rows);
        }
        float sums[AHEAD * 4];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            float4 sum = parts[i][0];
#pragma unroll
            for (int rank = 1; rank < CLUSTER; rank++) {
                const float4 part = parts[i][rank];
                sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
            }
            sums[4 * i] = sum.x, sums[4 * i + 1] = sum.y, sums[4 * i + 2] = sum.z, sums[4 * i + 3] = sum.w;
        }
        c.from(row, left).store<AHEAD * 4, IN_A_RUN>(sums, [](int i) { return Place{i / 4 * STRIDE, i % 4}; });
    }
}

// A lone warpgroup has little time between two slabs, too little to divide by STAGES.
template <class Visit> DEVICE void round_the_ring(unsigned items, Visit visit) {
#pragma unroll 1
    for (unsigned item = 0, stage = 0, lap = 0; item < items; item++) {
        __builtin_assume(stage < STAGES);
        visit(item, stage, lap);
        if (++stage == STAGES) stage = 0, lap ^= 1;
    }
}

// The epilogue has a matrix for each CLUSTER of the parts of each batch.
extern "C" __global__ __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER * BESIDE, 1, 1)
void multiply(const __grid_constant__ TensorMap wide, const __grid_constant__ TensorMap narrow, int m, int n, int k,
              int parts, Epilogue epilogue) {
    extern __shared__ __align__(1024) char memory[];  // the swizzle repeats every 1024 bytes
    __shared__ Ring<STAGES> ring;
    if (threadIdx.x == CONSUMERS) wide.prefetch(), narrow.prefetch();
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) ring.init(stage, 1, BESIDE * CONSUMERS / 32);
        barriers_publish();
    }
    if (BESIDE > 1) cluster_arrive();
    admit_next_pass();

    // Tiles that share their wide lines are neighbours, so that they run together.
    const unsigned part = blockIdx.x % parts, narrow_tiles = ((min(m, n) - 1) / (BESIDE * NARROW) + 1) * BESIDE;
    const unsigned tiles = ((max(m, n) - 1) / WIDE + 1) * narrow_tiles;
    const unsigned batch = blockIdx.x / parts / tiles, job = blockIdx.x / parts % tiles;
    const int wide_line = moved_back(job / narrow_tiles * WIDE, WIDE, max(m, n));
    const int narrow_line = moved_back(job % narrow_tiles * NARROW, NARROW, min(m, n));
    const unsigned all_slabs = (k - 1) / (DEPTH * BOX) + 1, each = all_slabs / parts, longer = all_slabs % parts;
    const unsigned first_slab = part * each + min(part, longer), slabs = each + (part < longer);
    const auto slab = [&](unsigned stage) { return shared_address(memory) + stage * SLAB_BYTES; };
    float* const tile = reinterpret_cast<float*>(memory);
    if (BESIDE > 1) cluster_wait();
    else __syncthreads();

    // The shuffle shows the compiler that a warp agrees, which keeps the descriptors in uniform registers.
    if (const int group = __shfl_sync(~0u, threadIdx.x / 128, 0); group < GROUPS) {
        // A lane tells each block that fills this one's ring.
        const unsigned emptied = in_block(ring.emptied(0), BESIDE > 1 ? threadIdx.x % BESIDE : blockIdx.x % CLUSTER);
        float sums[128];
        round_the_ring(slabs, [&](unsigned item, unsigned stage, unsigned lap) {
            barrier_wait(ring.filled(stage), lap);
            add_slab(sums, slab(stage), group, item > 0);
            mma_wait<1>(sums);  // for the slab before, so that the tensor cores always have work
            if (item > 0 && threadIdx.x % 32 < BESIDE) barrier_arrive(emptied + (stage ? stage - 1 : STAGES - 1) * sizeof ring.barriers[0]);
        });
        mma_wait(sums);
        named_sync<CONSUMERS>(1);  // no warp still reads the ring
        stage(sums, tile);
    } else if (elected()) {
        round_the_ring(slabs, [&](unsigned item, unsigned stage, unsigned lap) {
            barrier_wait(ring.emptied(stage), lap ^ 1);
            fetch_slab(slab(stage), ring.filled(stage), {wide, (1 << BESIDE) - 1}, {narrow}, batch, wide_line, narrow_line,
                       (first_slab + item) * DEPTH * BOX);
        });
    }
    __syncwarp();
    if (CLUSTER > 1) cluster_sync();
    else __syncthreads();
    if (BESIDE > 1) cluster_arrive();

    const int top = WIDE_IS_A ? wide_line : narrow_line, left = WIDE_IS_A ? narrow_line : wide_line;
    const Epilogue c = epilogue.from((batch * parts + part) / CLUSTER, top, left).up_to(ROWS, COLUMNS);
    if (c.is_in_runs<4>()) add_and_store<4>(tile, c);
    else add_and_store<1>(tile, c);
    if (CLUSTER > 1) cluster_arrive(), cluster_wait();  // the tile must last until the others have read it
    if (BESIDE > 1) cluster_wait();                     // and the ring's barriers until they have sent their last
}
