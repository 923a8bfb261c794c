// The copies that omp_packed makes of A and B, in the order in which its tiles read them.
#pragma once

#include <string.h>

#include "partition.h"
#include "transpose.h"

// Lays a block of B out as panels one tile wide, each contiguous; the last may be narrower.
static FULL_WIDTH void pack_b(Product p, Range steps, Range cols, Vector* packed) {
    enum { AHEAD = 8 };  // rows of B: enough cache lines in flight to cover the memory's latency
    const int64_t panels = cols.size / TILE_COLS, rest = ceil_div(cols.size % TILE_COLS, LANES);
    const T* const end = p.b + p.k * p.n;
    for (int64_t step = 0; step < steps.size; step++) {
        const T* from = p.b + (steps.start + step) * p.n + cols.start;
        for (int64_t panel = 0; panel < panels; panel++)
            UNROLL for (int v = 0; v < TILE_VECTORS; v++, from += LANES) {
                __builtin_prefetch(from + AHEAD * p.n);
                packed[(panel * steps.size + step) * TILE_VECTORS + v] = load(from);
            }
        Vector* to = packed + panels * steps.size * TILE_VECTORS + step * rest;
        for (int64_t v = 0; v < rest; v++, from += LANES) {
            __builtin_prefetch(from + AHEAD * p.n);
            // Lanes past the end of a row never reach C, so only the end of B needs care.
            if (end - from >= LANES) {
                to[v] = load(from);
            } else {
                to[v] = (Vector){0};
                memcpy(to + v, from, (end - from) * sizeof(T));
            }
        }
    }
}

static void pack_transposed_b(Product p, Range steps, Range cols, Vector* packed) {
    for (int64_t col = 0; col < cols.size; col += TILE_COLS) {
        const int64_t width = min(TILE_COLS, cols.size - col);
        transpose(p.b + (cols.start + col) * p.k + steps.start, p.k, width, steps.size,
                  (T*)packed + col * steps.size, ceil_div(width, LANES) * LANES);
    }
}

// Rows that are an odd number of cache lines apart fall into different sets of the cache.
#define ODD_LINES(length) ((((length) + LINE - 1) / LINE | 1) * LINE)
enum { BAND = 16 * TILE_ROWS, BAND_STRIDE = ODD_LINES(KC) };

// A copy of a transposed A stays in memory, so it is never larger than a BLAS library's buffer.
enum { MOST_COPY_BYTES = 32 << 20 };

static int64_t most_rows_in_copy(int64_t k) { return MOST_COPY_BYTES / (ODD_LINES(k) * sizeof(T)); }

// All of a transposed A, by the threads of the team.
static void turn_a(Product p, T* to, int64_t stride) {
    enum { STEPS = 128 };
#pragma omp for collapse(2)
    for (int64_t row = 0; row < p.m; row += BAND)
        for (int64_t step = 0; step < p.k; step += STEPS)
            transpose(p.a + step * p.lda + row, p.lda, min(STEPS, p.k - step), min(BAND, p.m - row),
                      to + row * stride + step, stride);
}
