"""A kernel that cannot be built gets a message with its file and the fix."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

from gemmlab.catalog import read_kernel
from gemmlab.cli.init import TEMPLATES
from gemmlab.errors import BuildError
from gemmlab.model import Precision
from gemmlab.toolchains import TOOLCHAINS
from gemmlab.toolchains.builder import Builder
from gemmlab.toolchains.nvcc import find_program
from suite.harness import inspector, problem

HEADERS = {
    ".c": '// /// kernel\n// operation = "matmul"\n// ///\n',
    ".cpp": '// /// kernel\n// operation = "matmul"\n// ///\n',
    ".cu": '// /// kernel\n// operation = "matmul"\n// block = [1, 1]\n// ///\n',
    ".py": '# /// kernel\n# operation = "matmul"\n# device = "cpu"\n# params = {TILE = 4}\n# ///\n',
}
MISSING = r"my kernel\.\w+: the entry point is missing or has other arguments\. Define `"
COMPILED = [
    ("{global}void gemm({arguments}) {{}}", MISSING + ".*void matmul"),
    ("{global}void matmul(const T* a, const T* b, T* c) {{}}", MISSING),
    ("{global}void matmul(short m, short n, short k, const T* a, const T* b, T* c) {{}}", MISSING),
    ("{global}void matmul({arguments}) {{ if (m) {{ }}", r"my kernel\.\w+ ends too early"),
    (
        "{global}void matmul({arguments}) {{ int error = 1 / 0;\n c[0] = typo; }}",
        r"my kernel\.\w+[:(][56]\b.*typo",
    ),
]


def builder_of(folder, suffix, body):
    (path := folder / f"my kernel{suffix}").write_text(HEADERS[suffix] + body)
    return Builder(read_kernel(path), {}, Precision.parse("float32"), folder)


def prepare(builder):
    return builder.prepare(np.ones((3, 2, 2), np.float32), {})


def compile_cuda(path, dtype="float32"):
    pytest.importorskip("cuda.bindings.nvrtc")
    kernel = read_kernel(path)
    return inspector(kernel, path.parent, dtype).inspect(problem("matmul", (8, 8, 8), dtype), {})[0][1].binary


def test_a_cuda_build_leaves_standard_error_to_the_other_threads(tmp_path, capfd):
    def log():
        while not done.wait(0.001):
            lines.append(os.write(2, b"a line of the log\n"))

    (path := tmp_path / "k.cu").write_text(
        HEADERS[".cu"] + source("{global} void matmul({arguments}) {{}}", 'extern "C" __global__', "int")
    )
    done, lines = threading.Event(), []
    (thread := threading.Thread(target=log)).start()
    try:
        assert compile_cuda(path)
    finally:
        done.set()
        thread.join()
    assert capfd.readouterr().err == "a line of the log\n" * len(lines) != ""


def source(template, prefix, size):
    return template.format_map(
        {"global": prefix, "arguments": f"{size} m, {size} n, {size} k, const T* a, const T* b, T* c"}
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++"])
@pytest.mark.parametrize(("template", "message"), COMPILED)
def test_c(tmp_path, monkeypatch, compiler, template, message):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    variable, suffix = ("CXX", ".cpp") if "++" in compiler else ("CC", ".c")
    monkeypatch.setenv(variable, compiler)
    with pytest.raises(BuildError, match=message):
        prepare(builder_of(tmp_path, suffix, source(template, "", "int64_t")))


def test_clangs_remarks_are_read_and_leave_only_its_warnings():
    remark = "remark: vectorized loop (vectorization width: 8, interleaved count: 4) [-Rpass=loop-vectorize]"
    note = "note: could not determine the original source location for mine.c:34:17"
    warning = ["In file included from /a/mine.c:3:", "tile.h:9:1: warning: unused variable"]
    log = ["In file included from /a/mine.c:2:", f"row.h:62:5: {remark}", "    for (;;) {", "    ^"]
    log += ["In file included from /a/mine.c:2:", note, remark, note, note, *warning, ""]
    resources, rest = TOOLCHAINS["cc"].split_log("\n".join(log))
    assert resources.vectorized == ("row.h:62 (8 elements at a time)", "mine.c:34 (8 elements at a time)")
    assert rest.splitlines() == warning


@pytest.mark.parametrize(("template", "message"), COMPILED)
def test_cuda(tmp_path, template, message):
    builder = builder_of(tmp_path, ".cu", source(template, 'extern "C" __global__ ', "int"))
    with pytest.raises(BuildError, match=message):
        compile_cuda(builder.kernel.path)


@pytest.mark.parametrize("prefix", ["__global__ ", 'extern "C" __device__ '])
def test_cuda_that_compiles_but_cannot_be_launched(tmp_path, prefix):
    builder = builder_of(tmp_path, ".cu", source("{global}void matmul({arguments}) {{}}", prefix, "int"))
    with pytest.raises(BuildError, match=MISSING + 'extern "C" __global__'):
        compile_cuda(builder.kernel.path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_cuda_from_windows_compiles_with_its_helper(tmp_path, encoding):
    texts = {
        "k.cu": (TEMPLATES / "my_kernels/my_kernel.cu").read_text()
        + '#include "h.cuh"\n__device__ Helped x;',
        "h.cuh": "typedef int Helped;\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    assert compile_cuda(tmp_path / "k.cu", "int32").startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def matmul(a, b, c, TILE): ...", MISSING + r"def prepare\(a, b, c, TILE\)"),
        ("def prepare(a, b, c): ...", MISSING),
        ("from gemmlab.kernel import prepare", MISSING),
        ("def prepare(a, b, c, TILE): return a @ b", "returned ndarray. Return the function to time"),
        ("def prepare(a, b, c, TILE): return lambda a, b: a @ b", "returned a function with arguments"),
        ("from gemmlab import kernel\nkernel.compile('none' + '.h')", r"there is no .*none\.h"),
    ],
)
def test_python(tmp_path, body, message):
    with pytest.raises(BuildError, match=message):
        prepare(builder_of(tmp_path, ".py", body))


def test_python_compiles_a_helper_with_its_dtype_and_macros(tmp_path):
    (tmp_path / "helper.h").write_text("int answer(void) { return sizeof(T) * FACTOR; }")
    body = "from gemmlab import kernel\n"
    body += "def prepare(a, b, c, TILE): return kernel.compile('helper.h', FACTOR=TILE).answer"
    assert prepare(builder_of(tmp_path, ".py", body))() == 16


def test_a_library_loads_from_memory_in_any_python(tmp_path, monkeypatch):
    """The temporary folder may be mounted noexec."""
    monkeypatch.delattr("os.memfd_create", raising=False)
    prepare(builder_of(tmp_path, ".c", source("void matmul({arguments}) {{}}", "", "int64_t")))()
    mapped = Path("/proc/self/maps").read_text()
    assert "memfd:my kernel" in mapped and str(tmp_path) not in mapped


@pytest.mark.parametrize(
    ("suffix", "body"),
    [
        (".c", "void gemm(void) { if (1) { }"),
        (".cpp", "void gemm() { if (1) { }"),
        (".cpp", "namespace mine { void gemm() {}"),
        (".cpp", "void gemm() {} struct Tile { int size; }"),
        (".cu", "void gemm() { if (1) { }"),
    ],
)
def test_a_called_file_that_ends_too_early(tmp_path, suffix, body):
    if suffix == ".cu" and not find_program("nvcc"):
        pytest.skip("nvcc is not installed")
    (path := tmp_path / f"theirs{suffix}").write_text(body)
    kernel = read_kernel(path, fields={"operation": "matmul", "call": "gemm()"})
    with pytest.raises(BuildError, match=r"theirs\.\w+ ends too early|theirs\.cpp:1:.*expected ';'"):
        inspector(kernel, tmp_path).inspect(problem("matmul", (8, 8, 8)), {})
