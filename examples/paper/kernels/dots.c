// Each element of C as a dot product, which goes down a column of B.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float32"]
// ///
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++) {
            T sum = 0;
            for (int64_t p = 0; p < k; p++) sum += a[i * k + p] * b[p * n + j];
            c[i * n + j] = sum;
        }
}
