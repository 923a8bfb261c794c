// The multiply of gpu_wgmma. A stage holds 64 of k: one or two STACKED panels of A, and the tile's lines of B. The
// ring leaves two panels for C on its way out, or one if it would then have under five stages.
//
// Only a tile's width can be cut to fit. So a TURNED kernel is given Bᵀ for A and Aᵀ for B, and stores the transpose.
#define STAGE_LINES (STACKED * PANEL_LINES + MMA_COLUMNS)
#define STAGES ((5 * STAGE_LINES > 12 * PANEL_LINES ? 13 : 12) * PANEL_LINES / STAGE_LINES)
#define STAGED_BOXES (13 - (STAGES * STAGE_LINES - 1) / PANEL_LINES)
#include "../hopper/boxes.cuh"
#include "store.cuh"
#include "../hopper/pipeline.cuh"

// If GATED, the tile's lines are the same columns of B's two halves, which its tensor map shows as a batch.
constexpr int TILE_N = MMA_COLUMNS, SUMS = 128, C_COLUMNS = TILE_N / (1 + GATED);

using A = Operand<A_ACROSS, A_ONCE>;
using B = Operand<B_ACROSS, B_ONCE>;
static_assert(C_COLUMNS % B_BOX == 0, "B's boxes must fill the tile");

// The first row of a box of A. A warpgroup has STACKED boxes, and nothing to do if they are past the end of a group.
DEVICE int first_row(Tile tile, int box) { return GROUPED ? tile.row + box * CLUSTER * BOX : moved_back(tile.row + box * BOX, BOX, tile.end); }
DEVICE bool is_idle(Tile tile, int group) { return GROUPED && first_row(tile, group * STACKED) >= tile.end; }

DEVICE Tile with_columns_moved_back(Tile tile, int n) {
    return {tile.batch, tile.row, GATED ? tile.column : moved_back(tile.column, TILE_N, n), tile.end};
}

DEVICE void fetch_stage(Producer& producer, A a, B b, Tile tile, int p) {
    const Stage stage = producer.claim();
    barrier_announce(stage.filled(), STAGE_BYTES - (is_idle(tile, 0) + is_idle(tile, 1)) * STACKED * BOX_BYTES);
    for (int box = blockIdx.x % CLUSTER / ABOVE; box < 2 * STACKED && !is_idle(tile, box / STACKED); box += BESIDE)
        a.load_async<BESIDE>(stage.data() + box * BOX_BYTES, GROUPED ? 0 : tile.batch, first_row(tile, box), p, stage.filled());
    for (int line = blockIdx.x % ABOVE * B_BOX; line < TILE_N; line += ABOVE * B_BOX)
        b.load_async<ABOVE>(stage.data() + (TILE_M + line) * LINE_BYTES, GATED ? line / C_COLUMNS : tile.batch,
                              tile.column / (1 + GATED) + line % C_COLUMNS, p, stage.filled());
}

DEVICE void add_stage(Consumer& consumer, float (&sums)[STACKED][SUMS], bool add) {
    const Stage stage = consumer.receive();
    const unsigned rows = stage.data() + consumer.group * STACKED * BOX_BYTES, columns = stage.data() + TILE_M * LINE_BYTES;
    consumer.multiply(sums, [&] {
#pragma unroll
        for (int p = 0; p < BOX; p += 16)
#pragma unroll
            for (int i = 0; i < STACKED; i++)
                mma<A_ACROSS, B_ACROSS>(sums[i], A::describe(rows + i * BOX_BYTES, p), B::describe(columns, p), add || p > 0);
    });
    consumer.release(stage);
}

// Where a warp's sums for a box of A belong.
struct Target {
    int batch, row, column;
    Epilogue c;

    DEVICE Target(Epilogue epilogue, Tile tile, int box) : batch(GROUPED ? 0 : tile.batch) {
        row = first_row(tile, box) + threadIdx.x / 32 % 4 * StagedBox::ROWS, column = tile.column / (1 + GATED);
        c = TURNED ? epilogue.from(batch, column, row) : epilogue.from(batch, row, column).up_to(tile.end - row, C_COLUMNS);
    }
};

// `turn` counts the boxes that have left through the room at `staging`.
DEVICE void store(float (&sums)[SUMS], Target to, const TensorMap& c_map, unsigned staging, unsigned& turn) {
    const int quad = threadIdx.x % 32 / 4;
    if (TURNED) to.c.from(thread_column(), quad).finish<TILE_N / 2>(sums, [](int i) { return Place{sum_column(i), sum_row(i)}; });
    else if (EPILOGUE == BIASED && to.c.columns >= C_COLUMNS) to.c.from(quad, thread_column()).in_all_columns().finish<C_COLUMNS / 2>(sums, SumPlaces{});
    else to.c.from(quad, thread_column()).finish<C_COLUMNS / 2>(sums, SumPlaces{});

    const bool by_engine = C_ALIGNED && (!GROUPED || to.c.rows >= StagedBox::ROWS);
    if (GROUPED && !by_engine) stores_wait<0>();  // the turns count only the boxes that the engine stores
    constexpr int BOXES = (C_COLUMNS - 1) / StagedBox::COLUMNS + 1;
#pragma unroll
    for (int i = 0; i < BOXES; i++) {
        // The last box ends with the tile, so it may write some columns again.
        const int first = min(i * StagedBox::COLUMNS, C_COLUMNS - StagedBox::COLUMNS);
        if (TURNED) {
            send_turned(sums + first / 2, staging, turn + i, c_map, to.batch, to.column + first, to.row);
            continue;
        }
        const StagedBox box(staging, turn + i);
        box.await();
        box.fill(sums + first / 2);
        if (by_engine) box.send(c_map, to.batch, to.row, to.column + first);
        else box.store(to.c.from(0, first));
    }
    turn = (turn + BOXES) % StagedBox::EACH;
}

PIPELINE_KERNEL void multiply(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                              const __grid_constant__ TensorMap c_map, Shape shape, const int* ends, Epilogue epilogue) {
    if (threadIdx.x == CONSUMERS) a.prefetch(), b.prefetch(), c_map.prefetch();

    const auto produce = [&](Producer& producer, Tile tile) {
        tile = with_columns_moved_back(tile, shape.n);
        const short in_row = (1 | 1 << ABOVE) << blockIdx.x % ABOVE, in_column = 0b11 << blockIdx.x % CLUSTER / 2 * 2;
#pragma unroll 1
        for (int step = 0; step < shape.depth; step++) fetch_stage(producer, {a, in_row}, {b, in_column}, tile, step * BOX);
    };

    unsigned turn = 0;
    const auto consume = [&](Consumer& consumer, Tile tile) {
        tile = with_columns_moved_back(tile, shape.n);
        if (is_idle(tile, consumer.group)) {
            for (int step = 0; step < shape.depth; step++) consumer.pass();
            return;
        }
        const auto target = [&](int i) { return Target(epilogue, tile, consumer.group * STACKED + i); };
        for (int i = 0; i < STACKED && !TURNED; i++) target(i).c.template prefetch<StagedBox::ROWS, C_COLUMNS>(threadIdx.x % 32, 32);
        float sums[STACKED][SUMS];
#pragma unroll 1
        for (int step = 0; step < shape.depth; step++) add_stage(consumer, sums, step > 0);
#pragma unroll
        for (int i = 0; i < STACKED; i++) store(sums[i], target(i), c_map, consumer.next.ring + STAGES * STAGE_BYTES, turn);
    };

    const auto finish = [] { stores_wait<0>(); };  // shared memory must outlive the last stores
    if (GROUPED) run_pipeline(Grouped<TILE_N>{shape, ends}, produce, consume, finish);
    else run_pipeline(Batched<TILE_N>{shape}, produce, consume, finish);
}
