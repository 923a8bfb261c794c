// Packed panels of B and a vector micro-kernel, on all cores.
//
// A dot product needs two loads for each multiply-add. Here a tile of C stays in vector registers, so that
// with AVX-512 ten loads feed 24 multiply-adds of whole vectors. To keep up, a block of B is first packed:
// copied, in the order in which the tiles read it, to a buffer that stays in the cache while the
// rows of A pass by. This is the scheme of Goto and van de Geijn (2008) and of BLIS (Van Zee and van de Geijn
// 2015), except that A needs no packing: its rows already run along k, and are prefetched a tile ahead. So the
// threads share no buffer, and each works through its own part of C with no barrier. When C is too small to
// share out, they split k instead and add up their results. A single row or column of C needs no packing.
//
// Cores differ in speed: some are built to save power, and some are shared with other work. So a thread that
// sees another idle offers it half of the work that it has left. No sum changes its order by that.
//
// A transposed B is turned round as it is packed. A transposed A is turned a band at a time, or, if several
// blocks of B would each need it again, once into a copy. A large one goes in slabs of rows, to keep that copy small.
//
// A block of B has at most KC rows and NC columns; NC = 0 leaves the columns to `block_bytes`.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float32", "float64", "int32"]
// transposes = ["none", "a", "b", "both"]
// params = {KC = 512, NC = 0}
// ///
#include <omp.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "matrix_vector.h"
#include "micro_kernel.h"
#include "panels.h"
#include "partition.h"
#include "scratch.h"
#include "transpose.h"

_Static_assert(KC >= 1 && NC >= 0, "KC must be at least 1, and NC at least 0");

static int64_t l2_bytes(void) {
    static int64_t bytes;  // asked once, as the question can trap into a hypervisor
#ifdef _SC_LEVEL2_CACHE_SIZE
    if (!bytes) bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return bytes > 0 ? bytes : 512 << 10;  // a modest guess where the system does not say
}

// Half of the L2 cache. But that of Zen 2 and 3 is small, and their L3 cache keeps up with AVX2's tile: there a
// large product is better off with wide blocks, as it then reads A less often.
static int64_t block_bytes(Product p) {
#if defined(__znver2__) || defined(__znver3__)
    if (VECTOR_BYTES == 32 && min(p.m, min(p.n, p.k)) >= 768) return 2 << 20;
#endif
    return l2_bytes() / 2;
}

// With this many tiles across a block, it pays to copy their rows of A, which may all fall into one set.
enum { MANY_TILES = 24 };

// A task's rows from `first`, up to a band of them, times the block of B that is packed.
static void multiply_band(Product p, Task task, int64_t first, Range block, const Vector* packed, T* band) {
    const Range cols = task.cols;
    const int64_t rows_end = task.rows.start + task.rows.size, band_end = min(first + BAND, rows_end);
    const int64_t tiles = ceil_div(cols.size, TILE_COLS);
    // The last tiles across a block share out the prefetching of A's next rows.
    const int64_t share = p.a_transposed ? 0 : ceil_div(TILE_ROWS, tiles);
    if (p.a_transposed)
        transpose(p.a + block.start * p.lda + first, p.lda, block.size, band_end - first, band, BAND_STRIDE);
    for (int64_t row = first; row < band_end; row += TILE_ROWS) {
        const T* a = band;
        int64_t a_stride = BAND_STRIDE;
        if (p.a_transposed) {
            a += (row - first) * BAND_STRIDE;
        } else if (tiles >= MANY_TILES) {
            for (int64_t i = 0; i < min(TILE_ROWS, rows_end - row); i++)
                memcpy(band + i * BAND_STRIDE, p.a + (row + i) * p.lda + block.start, block.size * sizeof(T));
        } else {
            a = p.a + row * p.lda + block.start, a_stride = p.lda;
        }
        int64_t next = row + TILE_ROWS + (tiles - 1) * share;
        for (int64_t col = 0; col < cols.size; col += TILE_COLS, next -= share)
            multiply_tile(&(Tile){
                .rows = min(TILE_ROWS, rows_end - row),
                .cols = min(TILE_COLS, cols.size - col),
                .depth = block.size,
                .a = a,
                .b = packed + col / LANES * block.size,
                .c = task.c + row * p.n + cols.start + col,
                .a_stride = a_stride,
                .c_stride = p.n,
                .accumulate = task.blocks_done > 0,
                .next_a = p.a + next * p.lda + block.start,
                .next_rows = min(share, min(row + 2 * TILE_ROWS, rows_end) - next),
            });
    }
}

typedef struct {
    Vector* memory;  // for each thread, a block of B and then a band of A
    int64_t block_vectors, own_vectors;
    atomic_int idle;  // threads that have run out of work, and have been offered none
} Team;

static bool claim_idle_thread(Team* team) {
    int idle = team->idle;
    return idle > 0 && atomic_compare_exchange_strong(&team->idle, &idle, idle - 1);
}

static void multiply_part(Product p, Task task, Team* team) {
    Vector* const packed = team->memory + omp_get_thread_num() * team->own_vectors;
    for (const int64_t blocks = ceil_div(task.steps.size, KC); task.blocks_done < blocks; task.blocks_done++) {
        Range block = part(task.steps.size, 1, blocks, task.blocks_done);
        block.start += task.steps.start;
        for (int64_t row = task.rows.start; row < task.rows.start + task.rows.size; row += BAND) {
            bool is_packed = row > task.rows.start;
            const int64_t spare = team->idle ? spare_rows(task, row, blocks, block.size) : 0;
            if (spare && claim_idle_thread(team)) {
                Task gift = task;
                task.rows.size -= spare;
                gift.rows = (Range){task.rows.start + task.rows.size, spare};
#pragma omp task firstprivate(p, gift, team)
                {
                    multiply_part(p, gift, team);
                    team->idle++;
                }
                is_packed = false;  // OpenMP may have run it at once, in this thread's memory
            }
            if (!is_packed) (p.b_transposed ? pack_transposed_b : pack_b)(p, block, task.cols, packed);
            multiply_band(p, task, row, block, packed, (T*)(packed + team->block_vectors));
        }
    }
}

static void multiply(Product p, T* c) {
    const int64_t m = p.m, n = p.n, k = p.k;
    const int threads = omp_get_max_threads();
    const int64_t depth = min(k, KC);
    const int64_t max_vectors = NC ? ceil_div(NC, LANES) : ceil_div(block_bytes(p), depth * VECTOR_BYTES);
    const bool one_column = n == 1 && k >= LANES, one_row = m == 1 && n >= LANES;
    const Grid grid = one_column || one_row ? choose_thin_grid(m, n, k, threads)
                                            : choose_grid(m, n, k, max_vectors, threads);
    const int64_t layer_tasks = grid.rows * grid.cols, tasks = layer_tasks * grid.layers;

    // A block of B and a band of A for each thread, the copy of A, and a partial C for each layer after the first.
    const bool copies_a = p.a_transposed && grid.cols > 1 && m <= most_rows_in_copy(k);
    const int64_t block_vectors = depth * max_vectors, copy_size = copies_a ? m * ODD_LINES(k) : 0;
    const int64_t own_vectors = block_vectors + (p.a_transposed ? BAND : TILE_ROWS) * BAND_STRIDE / LANES;
    Vector* packed =
        scratch(threads * own_vectors * VECTOR_BYTES + (copy_size + (grid.layers - 1) * m * n) * sizeof(T));
    T *copy = (T*)(packed + threads * own_vectors), *partials = copy + copy_size;
    Team team = {packed, block_vectors, own_vectors, 0};

#pragma omp parallel if (tasks > 1) firstprivate(p)
    {
        if (copies_a) {
            turn_a(p, copy, ODD_LINES(k));
            p.a = copy, p.lda = ODD_LINES(k), p.a_transposed = false;
        }
#pragma omp for schedule(dynamic) nowait
        for (int64_t task = 0; task < tasks; task++) {
            const int64_t layer = task / layer_tasks;
            const Range rows = part(m, TILE_ROWS, grid.rows, task % layer_tasks / grid.cols);
            const Range cols = part(n, LANES, grid.cols, task % grid.cols);
            const Range steps = part(k, 1, grid.layers, layer);
            T* const out = layer ? partials + (layer - 1) * m * n : c;
            if (one_column) multiply_column(p, rows, steps, out);
            else if (one_row) multiply_row(p, cols, steps, out);
            else multiply_part(p, (Task){rows, cols, steps, 0, out}, &team);
        }
        team.idle++;  // at the next barrier it runs the tasks that others offer
        if (grid.layers > 1) {
#pragma omp barrier
            const Range mine = part(m * n, LINE, omp_get_num_threads(), omp_get_thread_num());
            for (int64_t layer = 1; layer < grid.layers; layer++)
                for (int64_t i = mine.start; i < mine.start + mine.size; i++)
                    c[i] += partials[(layer - 1) * m * n + i];
        }
    }
}

// Each slab packs all of B again, which only one of many rows repays.
static void multiply_in_slabs(Product p, T* c) {
    const int64_t most = most_rows_in_copy(p.k), slabs = most >= 1000 ? ceil_div(p.m, most) : 1;
    for (int64_t index = 0; index < slabs; index++) {
        const Range rows = part(p.m, 1, slabs, index);
        Product slab = p;
        slab.m = rows.size, slab.a += rows.start;
        multiply(slab, c + rows.start * p.n);
    }
}

void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    // A single row or column lies the same either way. So where C is one, a transposed matrix is a plain one
    // in the product Cᵀ = Bᵀ Aᵀ.
    const bool a_transposed = TRANSPOSE_A && m > 1, b_transposed = TRANSPOSE_B && n > 1;
    const bool swapped = (a_transposed && n == 1) || (b_transposed && m == 1);
    if (swapped) multiply((Product){n, m, k, b, a, false, false, k}, c);
    else if (a_transposed) multiply_in_slabs((Product){m, n, k, a, b, true, b_transposed, m}, c);
    else multiply((Product){m, n, k, a, b, false, b_transposed, k}, c);
}
