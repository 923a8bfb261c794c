// The definition of a grouped product, on one thread.
//
// Each group of A's rows has its own matrix in B. A group may be empty, and its matrix is then passed over.
//
// /// kernel
// operation = "grouped"
// dtypes = ["float32", "float64", "int32"]
// ///
void grouped(int64_t g, int64_t m, int64_t n, int64_t k, const T* a, const T* b, const int* ends, T* c) {
    for (int64_t group = 0, start = 0; group < g; start = ends[group++], b += k * n)
        for (int64_t row = start; row < ends[group]; row++)
            for (int64_t col = 0; col < n; col++) {
                T sum = 0;
                for (int64_t step = 0; step < k; step++) sum += a[row * k + step] * b[step * n + col];
                c[row * n + col] = sum;
            }
}
