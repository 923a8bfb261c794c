// How omp_packed cuts a product into tasks that need nothing from each other.
#pragma once

#include "micro_kernel.h"

typedef struct {
    int64_t m, n, k;
    const T *a, *b;
    bool a_transposed, b_transposed;
    int64_t lda;  // from one row of A to the next, or from one column if it is transposed
} Product;

typedef struct {
    int64_t start, size;
} Range;

// Number `index` of `parts` nearly equal parts of `total`, each starting at a multiple of `unit`.
static Range part(int64_t total, int64_t unit, int64_t parts, int64_t index) {
    const int64_t units = ceil_div(total, unit), start = units * index / parts * unit;
    return (Range){start, min(units * (index + 1) / parts * unit, total) - start};
}

// These rows and columns of C, summed over these steps of k, which are taken in blocks.
typedef struct {
    Range rows, cols, steps;
    int64_t blocks_done;
    T* c;
} Task;

// The number of parts along m, n and k.
typedef struct {
    int64_t rows, cols, layers;
} Grid;

// Rough prices, in multiply-adds.
enum {
    READ_COST = 12,      // an element of A, mostly prefetched behind the arithmetic
    PACK_COST = 32,      // an element of B, which the core waits for
    REDUCE_COST = 64,    // an element of a partial result, written by one core and read by another
    SYNC_COST = 200000,  // starting the threads or making them meet: a few microseconds
};

// The time until the last thread finishes.
static double cost(int64_t m, int64_t n, int64_t k, Grid grid, int threads) {
    const int64_t tasks = grid.rows * grid.cols * grid.layers;
    const double rows = ceil_div(ceil_div(m, TILE_ROWS), grid.rows) * TILE_ROWS;
    const double cols = ceil_div(ceil_div(n, LANES), grid.cols) * LANES;
    const double task = (rows * cols + READ_COST * rows + PACK_COST * cols) * ceil_div(k, grid.layers);
    const double reduction = grid.layers > 1 ? SYNC_COST + REDUCE_COST * rows * cols : 0;
    return (tasks > 1 ? SYNC_COST : 0) + task * ceil_div(tasks, threads) + reduction;
}

// The cheapest grid whose tasks are at most `max_vectors` wide. Each further layer takes a copy of C, so k
// is cut only as far as those copies stay smaller than A and B.
static Grid choose_grid(int64_t m, int64_t n, int64_t k, int64_t max_vectors, int threads) {
    const int64_t vectors = ceil_div(n, LANES), fewest_cols = ceil_div(vectors, max_vectors);
    Grid best = {1, fewest_cols, 1};
    double lowest = cost(m, n, k, best, threads);
    for (int64_t cols = fewest_cols; cols < fewest_cols + threads && cols <= vectors; cols++)
        for (int64_t rows = 1; rows <= ceil_div(threads, cols) && rows <= ceil_div(m, TILE_ROWS); rows++) {
            const Grid grid = {rows, cols, max(1, min(threads / (rows * cols), k / (m + n)))};
            const double time = cost(m, n, k, grid, threads);
            if (time < lowest) {
                best = grid;
                lowest = time;
            }
        }
    return best;
}

// When C is one row or column, the time goes into reading the matrix. Each thread takes whole rows of it,
// which lie together in memory, if there are enough of them; otherwise a piece of every row.
static Grid choose_thin_grid(int64_t m, int64_t n, int64_t k, int threads) {
    enum { TASK_ELEMENTS = 1 << 16, TASK_ROWS = 16 };  // the least that is worth a thread
    const int64_t tasks = max(1, min(threads, m * n * k / TASK_ELEMENTS));
    if (n == 1) return m >= TASK_ROWS * tasks ? (Grid){tasks, 1, 1} : (Grid){1, 1, min(tasks, k / LANES)};
    return k >= TASK_ROWS * tasks ? (Grid){1, 1, tasks} : (Grid){1, min(tasks, n / LANES), 1};
}

// How many of its last rows a task can give away when its current block has reached `row`: those that hold half
// of the work that is left. None, if some of those have passed this block, or if they would not repay the move.
static int64_t spare_rows(Task task, int64_t row, int64_t blocks, int64_t depth) {
    const int64_t ahead = task.rows.start + task.rows.size - row, blocks_left = blocks - task.blocks_done;
    const int64_t half = (ahead + (blocks_left - 1) * task.rows.size) / blocks_left / 2;
    const int64_t kept = ceil_div(ahead - half, TILE_ROWS) * TILE_ROWS, spare = ahead - kept;
    const double gain = (double)(spare - 2 * PACK_COST) * task.cols.size * depth * blocks_left;
    return kept > 0 && gain > 8 * SYNC_COST ? spare : 0;
}
