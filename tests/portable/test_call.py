"""OpenCL files that were not written for gemmlab, launched by a `call`."""

import pytest

from suite.harness import measure

# Column-major, with rows along x, its own macros and types, and several kernels.
THEIRS = """typedef float real;
__kernel void turn(uint rows, uint columns, __global const real* from, __global real* to) {
    const int i = get_global_id(0), j = get_global_id(1);
    if (i < rows && j < columns) to[AT(j, i, columns)] = from[AT(i, j, rows)];
}
__kernel void add_product(long M, int N, int K, float scale, __global const real* A, __global const real* Bt,
                          __global real* C, __local real* sums) {
    const int i = get_global_id(0), j = get_global_id(1), own = get_local_id(0) + SIDE * get_local_id(1);
    if (i >= M || j >= N) return;
    sums[own] = 0;
    for (int p = 0; p < K; p++) sums[own] += A[AT(i, p, M)] * Bt[AT(j, p, N)];
    C[AT(i, j, M)] += scale * sums[own];
}
__kernel void update(int M, int N, int K, real alpha, __global const real* A, int lda, __global const real* B,
                     int ldb, real beta, __global real* C, int ldc) {
    const int i = get_global_id(0), j = get_global_id(1);
    real sum = 0;
    for (int p = 0; p < K; p++) sum += A[AT(i, p, lda)] * B[AT(p, j, ldb)];
    C[AT(i, j, ldc)] = alpha * sum + (beta != 0 ? beta * C[AT(i, j, ldc)] : 0);
}
"""
STEPS = """turned = buffer(m * k * sizeof(T))
turn(k, m, a, turned, global_size=[k, m])
memset(c, 0, m * n * sizeof(TC)); wide = (n + SIDE - 1) / SIDE * SIDE
add_product(n, m, k, 1, b, turned, c, local(SIDE * SIDE * sizeof(T)),
            global_size=[wide, m], local_size=[SIDE, SIDE])"""
UPDATE = "update(n, m, k, alpha, b, ldb, a, lda, beta, c, ldc)"


@pytest.fixture
def outcome(tmp_path, opencl):
    def outcome(call, operation="matmul", side=4):
        header = (
            f"operation = '{operation}'\nparams = {{SIDE = {side}}}\nsources = ['at.h']\ncall = '''{call}'''"
        )
        lines = ("/// kernel", *header.splitlines(), "///")
        (tmp_path / "at.h").write_text("#define AT(i, j, ld) ((i) + (j) * (ld))")
        (path := tmp_path / "theirs.cl").write_text("".join(f"// {line}\n" for line in lines) + THEIRS)
        (row,) = measure(tmp_path, opencl, path, [(9, 7, 5)])
        return f"{row.status}: {row.detail}"

    return outcome


@pytest.mark.thorough
def test_several_launches_with_a_buffer_local_memory_and_their_own_ranges(outcome):
    assert outcome(STEPS) == "ok: "


@pytest.mark.thorough
def test_a_name_and_arguments_are_enough(outcome):
    assert outcome(UPDATE, "gemm") == "ok: "
    assert outcome(UPDATE.replace("alpha", "1.0f").replace("beta", "0.0f")) == "ok: "


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("call", "operation"),
    [
        (STEPS.replace("memset(c, 0, m * n * sizeof(TC)); ", ""), "matmul"),
        (STEPS.replace("[wide, m]", "[m, wide]"), "matmul"),
        (STEPS.replace("[k, m]", "[k - 1, m]"), "matmul"),
        (UPDATE.replace("lda", "k"), "gemm"),
    ],
    ids=["not cleared", "range turned", "buffer half filled", "size for a stride"],
)
def test_wrong_calls(outcome, call, operation):
    assert outcome(call, operation).startswith("wrong")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("turn(k, m, a, m)", "argument 4 of turn, to, must be a matrix"),
        *(
            pytest.param(*each, marks=pytest.mark.thorough)
            for each in [
                ("turn(k, m, a)", "turn takes 4 arguments: rows, columns, from, to"),
                ("trun(k, m, a, c)", "there is no kernel 'trun'. Did you mean 'turn'"),
                ("turn(k, ROWS, a, c)", "unknown name 'ROWS'"),
                ("turn<<<1, 1>>>(k, m, a, c)", "Write it like"),
                ("turn(k, m, a, c, global_size=[k, m], local_size=4)", "`local_size` as many"),
                ("memset(c, 0, 4 * m * n + 1)", "at most the buffer's"),
            ]
        ),
    ],
)
def test_a_mistake_in_the_call_is_named(outcome, call, message):
    said = outcome(call)
    assert said.startswith("error") and message in said


@pytest.mark.thorough
def test_a_group_past_the_devices_limit_is_skipped(outcome):
    assert outcome(STEPS, side=256).startswith("skipped: a block of 256x256 is past")
