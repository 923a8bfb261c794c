import subprocess

from gemmlab.measure.job import run_jobs
from gemmlab.report.methods import describe
from report.synthetic import run
from suite.harness import plan

KERNEL = """// /// kernel
// operation = "matmul"
// dtypes = ["float32"]
// flags = ["-L{folder}", "-Wl,-rpath,{folder}", "-lblas"]
// ///
float dot(int64_t count, const float* x, const float* y, int64_t step);
void matmul(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {{
    for (int64_t at = 0; at < m * n; at++) c[at] = dot(k, a + at / n * k, b + at % n, n);
}}
"""
LIBRARY = """float dot(long count, const float* x, const float* y, long step) {
    double sum = 0;
    for (long i = 0; i < count; i++) sum += (double)x[i] * y[i * step];
    return sum;
}
"""


def test_the_report_names_the_blas_that_a_kernel_linked(tmp_path, host):
    (tmp_path / "dot.c").write_text(LIBRARY)
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "dot.c", "-o", "libblas.so.3.12"], cwd=tmp_path, check=True
    )
    (tmp_path / "libblas.so").symlink_to("libblas.so.3.12")
    (tmp_path / "mine.c").write_text(KERNEL.format(folder=tmp_path))
    records = run_jobs(
        plan(tmp_path, host, tmp_path / "mine.c", [8], threads=1), host, lambda _: tmp_path / "log"
    )
    facts = describe(run((None, records), roofs=[]))
    assert facts["BLAS of mine"] == "libblas.so.3.12"
    assert "blas" not in facts and "BLAS of NumPy" in facts
