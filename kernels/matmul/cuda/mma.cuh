// The three instructions that gpu_mma is built on, and the tile in shared memory that they meet in.
#pragma once

#ifdef T_BFLOAT16
#define PTX_TYPE "bf16"
#else
#define PTX_TYPE "f16"
#endif

constexpr int CHUNK = 16 / sizeof(T);  // The elements that a thread copies at once, and a row of ldmatrix.

template <typename Element> struct Matrix {
    Element* data;
    int rows, columns;

    // Whether every row starts a run of this many elements that one access can move.
    __device__ bool aligned(int run) const
    {
        return columns % run == 0 && reinterpret_cast<size_t>(data) % (run * sizeof(Element)) == 0;
    }
};

template <int ROWS, int COLUMNS> struct Tile {
    static constexpr int CHUNKS = COLUMNS / CHUNK, ROWS_AT_ONCE = BLOCK / CHUNKS;
    static_assert(CHUNKS % 8 == 0 && ROWS % ROWS_AT_ONCE == 0, "the threads must cover the tile evenly");
    alignas(16) T chunks[ROWS][CHUNKS][CHUNK];

    // ldmatrix reads the same chunk of eight rows. The XOR moves those into eight different sets of banks.
    __device__ T* at(unsigned row, unsigned chunk) { return chunks[row][chunk ^ row % 8]; }

    // The block starts to copy the part of a matrix that has this corner, with zeros beyond its edges.
    template <bool ALIGNED> __device__ __forceinline__ void fetch(Matrix<const T> matrix, unsigned top, unsigned left)
    {
        const int row = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
        const int columns_left = matrix.columns - left - chunk * CHUNK;
        const int rows_left = columns_left > 0 ? matrix.rows - top - row : 0;
        const T* source = matrix.data + (size_t(top) + row) * matrix.columns + left + chunk * CHUNK;
#pragma unroll(ALIGNED ? ROWS : 2)
        for (int i = 0; i < ROWS; i += ROWS_AT_ONCE, source += size_t(ROWS_AT_ONCE) * matrix.columns) {
            T* target = at(row + i, chunk);
            if (ALIGNED) {
                asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                             ::"r"(address(target)), "l"(source), "r"(i < rows_left ? 16 : 0));
            } else {
                for (int j = 0; j < CHUNK; ++j)
                    target[j] = i < rows_left && j < columns_left ? __ldg(source + j) : T(0.f);
            }
        }
    }

    // A warp reads 16 x 16 elements, as four 8 x 8 quarters that each give a lane two. Every lane names one row
    // of one quarter.
    template <bool TRANSPOSED> __device__ void read(unsigned (&quarters)[4], int row, int chunk)
    {
        if (TRANSPOSED)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(quarters[0]), "=r"(quarters[1]), "=r"(quarters[2]), "=r"(quarters[3])
                         : "r"(address(at(row, chunk))));
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(quarters[0]), "=r"(quarters[1]), "=r"(quarters[2]), "=r"(quarters[3])
                         : "r"(address(at(row, chunk))));
    }

    __device__ static unsigned address(const T* element) { return __cvta_generic_to_shared(element); }
};

// A warp adds 16 x 16 of A times 16 x 8 of B to 16 x 8 sums. A lane has two adjacent sums in row lane / 4, from
// column lane % 4 * 2, and the two that are eight rows below.
__device__ inline void mma(float (&sums)[4], const unsigned (&a)[4], const unsigned* b)
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." PTX_TYPE "." PTX_TYPE ".f32"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
