// Each row of C as a sum of rows of B, so that the innermost loop runs along memory and is vectorised.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float32"]
// ///
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* restrict c) {
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) c[i * n + j] = 0;
        for (int64_t p = 0; p < k; p++)
            for (int64_t j = 0; j < n; j++) c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
}
