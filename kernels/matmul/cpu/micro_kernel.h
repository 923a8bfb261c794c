// The micro-kernel of omp_packed: one tile of C, held in vector registers while k advances.
//
// The compiler's vector extension lets one text serve every element type and instruction set.
#pragma once

#include <stdbool.h>

// The tile is the largest that leaves registers for a row of B, a value of A and a product.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, TILE_ROWS = 6, TILE_VECTORS = 4 };  // 24 of 32 registers
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, TILE_ROWS = 6, TILE_VECTORS = 2 };  // 12 of 16
#else
enum { VECTOR_BYTES = 16, TILE_ROWS = 6, TILE_VECTORS = 2 };  // the width of SSE2 and NEON
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(T),
    TILE_COLS = TILE_VECTORS * LANES,
    LINE = 64 / sizeof(T),  // elements in a cache line
    // Steps of k between two bursts of prefetches. A small tile's steps are too short to pay for many bursts.
    STRETCH = VECTOR_BYTES == 64 ? LINE : 32,
    STRETCH_LINES = STRETCH / LINE,
};

// Aligned like its elements, so that it may be loaded from anywhere in a matrix.
typedef T Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

// An array lives in registers only if every loop over it is unrolled. Tuning for Intel, clang would also
// halve 512-bit vectors, and run out of registers.
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#define FULL_WIDTH __attribute__((min_vector_width(8 * VECTOR_BYTES)))
#else
#define UNROLL _Pragma("GCC unroll 16")
#define FULL_WIDTH
#endif
#define ROLLED _Pragma("GCC unroll 1")  // with several steps in view, GCC loads ahead and spills
#define INLINE static inline __attribute__((always_inline))

// GCC may put a new sum in the register of A's value, and copy it back on every step. An empty instruction
// that updates the sum, in a loop with its test at the end, keeps it where it is.
#if defined(__AVX2__) && !defined(__clang__)
#define IN_PLACE(sum) __asm__("" : "+v"(sum))
#else
#define IN_PLACE(sum)
#endif

INLINE Vector load(const T* from) { return *(const Vector*)from; }

static inline int64_t min(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t max(int64_t x, int64_t y) { return x > y ? x : y; }
static inline int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }

typedef struct {
    int64_t rows, cols, depth;  // at most TILE_ROWS and TILE_COLS, and the steps of k to take
    const T* a;
    const Vector* b;  // a packed panel: for each step, the vectors that cover `cols`
    T* c;
    int64_t a_stride, c_stride;
    bool accumulate;  // add to C, or overwrite it
    const T* next_a;  // rows of A to prefetch for a later tile
    int64_t next_rows;
} Tile;

INLINE void prefetch_next_a(const Tile* tile, int64_t step, int lines) {
    for (int64_t row = 0; row < tile->next_rows; row++)
        UNROLL for (int line = 0; line < lines; line++)
            __builtin_prefetch(tile->next_a + row * tile->a_stride + step + line * LINE);
}

INLINE void prefetch_c(const Tile* tile, int64_t first, int vectors) {
    for (int64_t row = first; row < min(first + STRETCH_LINES, tile->rows); row++)
        UNROLL for (int v = 0; v <= vectors; v++) __builtin_prefetch(tile->c + row * tile->c_stride + v * LANES);
}

INLINE void multiply_vectors(const Tile* tile, const int vectors) {
    Vector sum[TILE_ROWS][TILE_VECTORS];
    const T* a[TILE_ROWS];
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
        a[row] = tile->a + min(row, tile->rows - 1) * tile->a_stride;  // a short tile repeats its last row
        UNROLL for (int v = 0; v < vectors; v++) sum[row][v] = (Vector){0};
    }

    const Vector* b = tile->b;
    for (int64_t step = 0; step < tile->depth;) {
        // A few prefetches at a time hide behind the arithmetic. C is fetched twice: from memory in the first
        // steps, and in the last ones back into the L1 cache, out of which B has pushed it.
        prefetch_next_a(tile, step, STRETCH_LINES);
        prefetch_c(tile, min(step, tile->depth - 1 - step) / STRETCH * STRETCH_LINES, vectors);
        const int64_t end = min(step + STRETCH, tile->depth);
        ROLLED do {
            if (TILE_COLS == LINE) __builtin_prefetch(b + 16 * vectors);  // cheap where a step reads one line of B
            UNROLL for (int row = 0; row < TILE_ROWS; row++)
                UNROLL for (int v = 0; v < vectors; v++) {
                    sum[row][v] += a[row][step] * b[v];
                    IN_PLACE(sum[row][v]);
                }
            b += vectors;
        } while (++step < end);
    }
    prefetch_next_a(tile, tile->depth - 1, 1);  // an unaligned row reaches into one more line

    // A tile that overhangs C goes through a buffer, of which only the part inside is copied.
    T buffer[TILE_ROWS * TILE_COLS];
    const bool inside = tile->rows == TILE_ROWS && tile->cols == vectors * LANES;
    const bool accumulate = tile->accumulate;
    T* const out = inside ? tile->c : buffer;
    const int64_t out_stride = inside ? tile->c_stride : TILE_COLS;
    UNROLL for (int row = 0; row < TILE_ROWS; row++)
        UNROLL for (int v = 0; v < vectors; v++) {
            Vector* target = (Vector*)(out + row * out_stride) + v;
            if (inside && accumulate) sum[row][v] += *target;
            *target = sum[row][v];
        }
    if (inside) return;
    for (int64_t row = 0; row < tile->rows; row++) {
        T* c = tile->c + row * tile->c_stride;
        for (int64_t col = 0; col < tile->cols; col++)
            c[col] = buffer[row * TILE_COLS + col] + (accumulate ? c[col] : 0);
    }
}

// Each width gets its own unrolled copy, so that a narrow C does not pay for a whole tile. Inlined, the
// micro-kernel would compete for registers with its caller's loops.
static FULL_WIDTH __attribute__((noinline)) void multiply_tile(const Tile* tile) {
    const int64_t vectors = ceil_div(tile->cols, LANES);
    if (vectors == 1) multiply_vectors(tile, 1);
    else if (TILE_VECTORS > 2 && vectors == 2) multiply_vectors(tile, 2);
    else if (TILE_VECTORS > 3 && vectors == 3) multiply_vectors(tile, 3);
    else multiply_vectors(tile, TILE_VECTORS);
}
