"""Files that were not written for gemmlab: C++, `call`, `sources`, `reads_c`, and CUDA with its own launcher."""

import subprocess
import sys
import sysconfig

import pytest

from gemmlab.catalog import read_kernel
from gemmlab.errors import BuildError, Skip, UserError
from gemmlab.toolchains.flags import parse_flags
from gemmlab.toolchains.nvcc import Nvcc, find_program
from suite.harness import inspector, measure, problem

needs_nvcc = pytest.mark.skipif(not find_program("nvcc"), reason="nvcc is not installed")

GEMM = """void gemm(int M, int N, int K, const float* A, const float* B, float beta, float* C) {
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int p = 0; p < K; p++) sum += A[i * K + p] * B[p * N + j];
            C[i * N + j] = beta ? sum + beta * C[i * N + j] : sum;
        }
}
"""
CALL = 'call = "gemm(m, n, k, a, b, 0, c)"'
TEMPLATE = """#include <concepts>
#include <stdexcept>
#include <vector>
template <std::floating_point T, int TILE> void gemm(int m, int n, int k, const T* a, const T* b, T* c) {
    if (TILE == 0) throw std::runtime_error("no tile");
    static const std::vector<int> first{m, n, k};  // as a launcher keeps its tensor maps
    for (int i = 0; i < first[0] * first[1]; i++) {
        c[i] = 0;
        for (int p = 0; p < first[2]; p++) c[i] += a[i / n * k + p] * b[p * n + i % n];
    }
}
"""
LAUNCHER = """#include <vector>
template <typename T, int TILE>
__global__ void multiply(int m, int n, int k, T alpha, const T* a, int lda, const T* b, int ldb,
                         T beta, T* c, int ldc) {
    const int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    if (row >= m || column >= n) return;
    T sum = 0;
    for (int p = 0; p < k; p++) sum += a[row * lda + p] * b[p * ldb + column];
    c[row * ldc + column] = alpha * sum + beta * c[row * ldc + column];
}
template <typename T, int TILE>
void launch(int m, int n, int k, const T* a, int lda, const T* b, int ldb, T* c, int ldc, cudaStream_t stream) {
    static const dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    multiply<T, TILE><<<grid, dim3(TILE, TILE), 0, stream>>>(m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
}
int main() { return 0; }
"""
LAUNCH = (
    'call = "launch<T, TILE>(m, n, k, a, lda, b, ldb, c, ldc, stream)"',
    "params = {TILE = 16}",
    "reads_c = true",
)
ROW_IN_SHARED = """extern "C" __global__ void matmul(int m, int n, int k, const T* a, const T* b, T* c) {
    extern __shared__ T row[];
    for (int p = threadIdx.x; p < k; p += blockDim.x) row[p] = a[(long long)blockIdx.y * k + p];
    __syncthreads();
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= n) return;
    T sum = 0;
    for (int p = 0; p < k; p++) sum += row[p] * b[(long long)p * n + column];
    c[(long long)blockIdx.y * n + column] = sum;
}
"""
IN_SHARED = ("block = [64, 1]", 'shared_bytes = "k * sizeof(T)"')


@pytest.fixture
def write(tmp_path):
    def write(name, body, *header, operation="matmul"):
        lines = ("/// kernel", f'operation = "{operation}"', *header, "///")
        (path := tmp_path / name).write_text("".join(f"// {line}\n" for line in lines) + body)
        return path

    return write


@pytest.fixture
def rows(tmp_path, host):
    return lambda kernel, shapes=((9, 7, 5),), **options: measure(tmp_path, host, kernel, shapes, **options)


def outcomes(rows):
    return [(row.status, row.detail) for row in rows]


@pytest.mark.parametrize(
    "names",
    [
        "#define T 16\n#define n 3\n#define lda oops",
        "typedef char T; int a, b, c, k, TC; static int int64_t;",
        "int matmul; int not_there(void); int main(void) { return not_there(); }",
        "int step(int x) { return x; } int index(int x) { return x; }\n#define K_OF(K) step(index(K))",
    ],
)
def test_a_file_with_a_call_may_use_any_name(write, rows, names):
    body = GEMM.replace("p < K", "p < K_OF(K)") if "K_OF" in names else GEMM
    assert outcomes(rows(write("theirs.c", f"{names}\n{body}", CALL))) == [("ok", "")]


def test_a_file_with_a_call_may_also_use_t_and_its_params(write, rows):
    body = "#ifndef SCALE\n#define SCALE 1\n#endif\n" + GEMM.replace("float", "T").replace(
        ": sum", ": SCALE * sum"
    )
    kernel = write("mine.c", body, CALL, "params = {SCALE = 1}")
    assert [row.status for row in rows(kernel, sweep={"SCALE": [1, 2]})] == ["ok", "wrong"]


@pytest.mark.parametrize(
    ("body", "call"),
    [
        (
            "template <class T> T same(T x) { return x; }\nT first(const T* x) { return same(x[TILE - 4]); }",
            "TILE",
        ),
        ("// The best TILE, so far.\n#if TILE != 4\n#error no macro\n#endif", "TILE"),
        ('#include "template.hpp"', "tiled<TILE>()"),
        ('#include "macro.hpp"', "TILE"),
        ("T twice(T x) {\n    const int T = 2;\n    return T * x;\n}", "TILE"),
        ("int tiled(int TILE) { return TILE; }\nusing T = char;", "tiled(TILE)"),
        ("template <bool TRANSPOSE_A> int tiled() { return 0; }", "tiled<TRANSPOSE_A>()"),
    ],
    ids=[
        "T",
        "a macro",
        "in an included template",
        "an included macro",
        "a local T",
        "a parameter",
        "a layout",
    ],
)
def test_a_name_in_a_call_is_defined_for_the_file_unless_it_is_its_own(write, tmp_path, body, call):
    (tmp_path / "template.hpp").write_text("template <int TILE> int tiled() { return TILE; }")
    (tmp_path / "macro.hpp").write_text('#pragma once\n#include "macro.hpp"\nstatic_assert(TILE == 4);')
    assert built(write("theirs.cpp", body, f'call = "(void){call}"', "params = {TILE = 4}")).binary


def test_every_kernel_has_the_same_names(write):
    body = '_Static_assert(sizeof(TC) == 4 && !TRANSPOSE_A && !TRANSPOSE_B, "");\n'
    body += "void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, TC* c) {}"
    assert built(write("mine.c", body)).binary


def test_a_source_that_overrides_its_param_is_refused(write, rows):
    kernel = write(
        "mine.c", f"#define ROWS 4\n{GEMM}", CALL.replace(", 0,", ", 0 * ROWS,"), "params = {ROWS = 4}"
    )
    same, other = rows(kernel, sweep={"ROWS": [4, 8]})
    assert (same.status, other.status) == ("ok", "error")
    assert "ROWS is a param, but the source defines it too" in other.detail


def test_templates_take_params_and_statics_are_fresh_for_each_shape(write, rows):
    kernel = write("theirs.cpp", TEMPLATE, 'call = "gemm<T, TILE>(m, n, k, a, b, c);"', "params = {TILE = 4}")
    small, thrown, large, _ = rows(kernel, [8, 20], sweep={"TILE": [4, 0]})
    assert outcomes([small, large]) == [("ok", "")] * 2
    assert (thrown.status, "no tile" in thrown.detail) == ("error", True)
    assert "-std=c++20" in small.flags


def test_fresh_loads_do_not_run_out_of_files(write, tmp_path):
    kernel = write("theirs.c", GEMM, CALL)
    words = (
        f"ulimit -Sn 32; exec '{sys.executable}' -m gemmlab bench '{kernel}' --shape 8 --budget 0.01 --strict"
    )
    subprocess.run(["sh", "-c", words], cwd=tmp_path, check=True)


def test_a_call_gets_the_leading_dimensions(write, rows):
    loops = "for (int j = 0; j < n; j++) for (int i = 0; i < m; i++)"
    call = f'call = "{loops} c[i + j * ldc] = a[i + j * lda] + b[i + j * ldb]"'
    assert outcomes(rows(write("sums.cc", "", call, operation="add"), [(9, 7)], sweep={"align": [64]})) == [
        ("ok", "")
    ]


def test_column_major_code_that_adds_to_c(write, rows):
    body = """void gemm(int M, int N, int K, float* A, int lda, float* B, int ldb, float* C, int ldc) {
        for (int j = 0; j < N; j++) for (int p = 0; p < K; p++) for (int i = 0; i < M; i++)
            C[i + j * ldc] += A[i + p * lda] * B[p + j * ldb]; }"""
    call = 'call = "memset(c, 0, sizeof(T) * m * n); gemm(n, m, k, b, ldb, a, lda, c, ldc)"'
    assert outcomes(rows(write("theirs.c", body, call))) == [("ok", "")]


@pytest.mark.parametrize(
    ("beta", "declared", "status", "is_told"),
    [
        (0, "false", "wrong", True),
        (0, "true", "ok", False),
        (1, "false", "wrong", False),
        (1, "true", "wrong", False),
    ],
)
def test_only_a_kernel_that_reads_c_would_mend_is_told_of_it(write, rows, beta, declared, status, is_told):
    body = GEMM.replace("beta ? sum + beta * C[i * N + j] : sum", "sum + beta * C[i * N + j]")
    (row,) = rows(write("theirs.c", body, CALL.replace(", 0,", f", {beta},"), f"reads_c = {declared}"))
    assert (row.status, "`reads_c = true`" in row.detail) == (status, is_told)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        ("gem(m, n, k, a, b, 0, c)", "implicit declaration of function 'gem'"),
        ("gemm(a, b, c, m, n, 0, k)", "argument"),
    ],
)
def test_a_call_that_does_not_fit_is_an_error(write, rows, call, says):
    (row,) = rows(write("theirs.c", GEMM, f'call = "{call}"'))
    assert row.status == "error"
    assert row.detail.startswith("does not compile: the header's `call`:1") and says in row.detail


def test_helpers_need_not_be_static_to_be_inlined(write):
    body = "float step(float x, float y) { return x * y; }\n"
    body += "void scale(int count, float* c) { for (int i = 0; i < count; i++) c[i] = step(c[i], 3); }"
    assert built(write("theirs.c", body, 'call = "scale(m, c)"')).resources.vectorized


def test_a_feature_macro_at_the_top_counts(write, rows):
    body = f"#define _GNU_SOURCE\n#include <sched.h>\nint core(void) {{ return sched_getcpu() + CPU_SETSIZE; }}\n{GEMM}"
    body += "void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {"
    body += "core(); gemm(m, n, k, a, b, 0, c); }"
    assert outcomes(rows(write("mine.c", body))) == [("ok", "")]


@pytest.mark.parametrize(("cc", "level"), [("cc -O0", "-O0"), (" ", "-O3")])
def test_the_recorded_flags_are_those_that_applied(write, rows, monkeypatch, cc, level):
    monkeypatch.setenv("CC", cc)
    guard = f"#if defined(__OPTIMIZE__) != {int(level != '-O0')}\n#error the other level\n#endif\n"
    (row,) = rows(write("mine.c", guard + GEMM, CALL))
    assert (row.status, [flag for flag in row.flags if flag.startswith("-O")]) == ("ok", [level])


@pytest.mark.parametrize(
    ("name", "header", "says"),
    [
        ("k.cu", ["block = [1, 1]", 'sources = ["more.cu"]'], "NVRTC builds a single file"),
        ("k.cu", [CALL, "shared_bytes = 8"], "`shared_bytes` is for a CUDA kernel that gemmlab launches"),
        (
            "k.cu",
            ["block = [1, 1]", 'shared_bytes = "4 * TILE"'],
            "`shared_bytes` cannot be worked out: 'TILE'",
        ),
        *(
            ("k.c", [f"params = {{{name} = 1}}"], f"'{name}' cannot be the name of a param")
            for name in ("lda", "TC", "TRANSPOSE_B", "threads", "compiler", "flags")
        ),
    ],
)
def test_keys_that_do_not_fit_the_file(write, name, header, says):
    with pytest.raises(UserError, match=says):
        read_kernel(write(name, "", *header))


def built(path, shape=(64, 64, 64)):
    kernel = read_kernel(path)
    return inspector(kernel, path.parent).inspect(problem("matmul", shape), kernel.header.params)[0][1]


def test_dynamic_shared_memory_counts_in_the_occupancy(write):
    pytest.importorskip("cuda.bindings.nvrtc")
    (function,) = built(write("k.cu", ROW_IN_SHARED, *IN_SHARED), (8, 8, 25_000)).resources.functions
    assert (function.shared_bytes, function.occupancy) == (100_000, 2 * 2 / 64)


@needs_nvcc
def test_a_launcher_builds_without_a_gpu(write, tmp_path):
    (tmp_path / "my lib").mkdir()
    (tmp_path / "my lib/used.cuh").touch()
    flags = 'flags = ["-Imy lib", "-Lmy lib"]'
    build = built(write("theirs.cu", f'#include "used.cuh"\n{LAUNCHER}', *LAUNCH, flags))
    assert not build.log.strip()
    assert [function.name for function in build.resources.functions] == ["multiply<float, 16>"]
    assert str(tmp_path / "my lib/used.cuh") in build.files


def test_nvcc_is_on_the_path_or_in_its_wheel_or_its_rows_say_what_to_install(write, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "path", [str(tmp_path), sysconfig.get_path("stdlib")])
    with pytest.raises(Skip, match=r"needs nvcc\. Put CUDA's bin folder on the PATH, .* its extra `nvcc`"):
        built(write("theirs.cu", LAUNCHER, *LAUNCH))
    for program in (tmp_path / "nvidia/cu13/bin/nvcc", tmp_path / "bin/nvcc"):
        program.parent.mkdir(parents=True)
        program.touch(0o755)
        assert Nvcc().program() == [str(program)]


def test_nvcc_from_a_wheel_links_the_runtime_in_that_wheel(tmp_path, monkeypatch):
    for file in (tmp_path / "bin/nvcc", tmp_path / "lib/libcudart_static.a"):
        file.parent.mkdir()
        file.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert f"-L{tmp_path}/lib" in Nvcc().libraries(parse_flags([], tmp_path)).options


@needs_nvcc
def test_a_launchers_error_has_its_line(write):
    with pytest.raises(BuildError, match=r'theirs.cu\(5\): error: identifier "typo"'):
        built(write("theirs.cu", "int f() { return typo; }", 'call = "f()"'))


@needs_nvcc
@pytest.mark.gpu
def test_a_launcher_is_timed_by_events_and_its_failed_launch_is_an_error(write, rows):
    small, failed, large, _ = rows(write("theirs.cu", LAUNCHER, *LAUNCH), [64, 300], sweep={"TILE": [16, 64]})
    assert outcomes([small, large]) == [("ok", "")] * 2
    assert (small.clock, failed.status) == ("events", "error")
    assert "invalid" in failed.detail


@needs_nvcc
@pytest.mark.gpu
def test_a_call_of_cublas(write, rows):
    call = """call = "static cublasHandle_t handle = created(); T one = 1, zero = 0; cublasSetStream(handle, stream); \
cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, ldb, a, lda, &zero, c, ldc)" """
    body = "#include <cublas_v2.h>\ncublasHandle_t created() { cublasHandle_t made; cublasCreate(&made); return made; }"
    assert outcomes(rows(write("theirs.cu", body, call, 'flags = ["-lcublas"]'), [256])) == [("ok", "")]


@pytest.mark.gpu
def test_dynamic_shared_memory_up_to_the_devices_limit(write, rows):
    fits, too_much = rows(write("k.cu", ROW_IN_SHARED, *IN_SHARED), [(5, 70, 15_000), (5, 70, 100_000)])
    assert (outcomes([fits]), too_much.status) == ([("ok", "")], "skipped")
    assert "400000 bytes of shared memory are past the device's limit" in too_much.detail
