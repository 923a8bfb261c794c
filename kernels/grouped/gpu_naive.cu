// One thread per element of C, as in matmul's gpu_naive. Each first looks for its row's group, by bisection.
//
// /// kernel
// operation = "grouped"
// dtypes = ["float32", "float64", "int32"]
// block = [32, 8]
// ///
extern "C" __global__ void grouped(int g, int m, int n, int k, const T* a, const T* b, const int* ends, T* c)
{
    const long long row = blockIdx.y * blockDim.y + threadIdx.y;
    const long long column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m || column >= n) return;

    int group = 0;  // the first that ends past the row, which cannot be an empty one
    for (int last = g - 1; group < last;) {
        const int middle = (group + last) / 2;
        if (ends[middle] > row) last = middle;
        else group = middle + 1;
    }

    b += (long long)group * k * n;
    T sum = 0;
    for (long long i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}
