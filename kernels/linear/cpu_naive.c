// The definition of a layer, on one thread: a product, a bias for each column, and an activation.
//
// With swiglu, C has n / 2 columns: the first half of the sums, through silu, gates the second.
//
// /// kernel
// operation = "linear"
// dtypes = ["float32", "float64"]
// options = {activation = ["none", "relu", "gelu", "gelu_tanh", "swiglu"]}
// ///
#include <math.h>

static T activated(T z) {
#if defined(ACTIVATION_RELU)
    return z < 0 ? 0 : z;  // unlike fmax, this keeps a NaN
#elif defined(ACTIVATION_GELU)
    return z / 2 * (1 + erf(z * 0.7071067811865476));
#elif defined(ACTIVATION_GELU_TANH)
    return z / 2 * (1 + tanh(0.7978845608028654 * (z + 0.044715 * z * z * z)));
#elif defined(ACTIVATION_SWIGLU)
    return z / (1 + exp(-z));
#else
    return z;
#endif
}

static T biased_sum(int64_t n, int64_t k, const T* a_row, const T* b, const T* bias, int64_t col) {
    T sum = 0;
    for (int64_t step = 0; step < k; step++) sum += a_row[step] * b[step * n + col];
    return sum + bias[col];
}

void linear(int64_t m, int64_t n, int64_t k, const T* a, const T* b, const T* bias, T* c) {
#ifdef ACTIVATION_SWIGLU
    const int64_t width = n / 2;
#else
    const int64_t width = n;
#endif
    for (int64_t row = 0; row < m; row++)
        for (int64_t col = 0; col < width; col++) {
            T result = activated(biased_sum(n, k, a + row * k, b, bias, col));
            if (width < n) result *= biased_sum(n, k, a + row * k, b, bias, width + col);
            c[row * width + col] = result;
        }
}
