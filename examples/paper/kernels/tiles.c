// C in tiles of 4 x 32, each summed in local variables and stored once.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float32"]
// ///
enum { HEIGHT = 4, WIDTH = 32 };

static inline void tile(int64_t height, int64_t width, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    T sum[HEIGHT][WIDTH] = {{0}};
    for (int64_t p = 0; p < k; p++)
        for (int64_t i = 0; i < height; i++)
#pragma omp simd
            for (int64_t j = 0; j < width; j++) sum[i][j] += a[i * k + p] * b[p * n + j];
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++) c[i * n + j] = sum[i][j];
}

void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    for (int64_t j = 0; j < n; j += WIDTH)
        for (int64_t i = 0; i < m; i += HEIGHT) {
            const int64_t height = m - i < HEIGHT ? m - i : HEIGHT, width = n - j < WIDTH ? n - j : WIDTH;
            if (height == HEIGHT && width == WIDTH)  // with constant sizes, the compiler unrolls the loops
                tile(HEIGHT, WIDTH, n, k, a + i * k, b + j, c + i * n + j);
            else
                tile(height, width, n, k, a + i * k, b + j, c + i * n + j);
        }
}
