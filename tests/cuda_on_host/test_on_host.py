from pathlib import Path

import pytest

from cuda_on_host.shim import C_TYPES, KernelFault, check_on_host
from gemmlab.catalog import read_kernel

KERNELS = Path(__file__).parents[2] / "kernels"
CASES = [
    pytest.param(
        path, dtype, id=f"{path.parent.name}-{path.stem}-{dtype}", marks=pytest.mark.thorough if place else []
    )
    for operation in ("add", "matmul")
    for path in sorted((KERNELS / operation).rglob("*.cu"))
    for place, dtype in enumerate(read_kernel(path).header.dtypes)
    if dtype in C_TYPES
]


@pytest.mark.parametrize(("path", "dtype"), CASES)
def test_kernel_logic(path, dtype):
    check_on_host(path, dtype)


@pytest.mark.parametrize(
    ("kernel", "text", "replacement", "symptom"),
    [
        ("matmul/cuda/gpu_tiled.cu", "__syncthreads();  // No thread reads", "//", "wrong"),
        ("matmul/cuda/gpu_tiled.cu", "__syncthreads();  // No thread overwrites", "//", "wrong"),
        ("matmul/cuda/gpu_tiled.cu", "if (row < m && column < n)", "if (column < n)", "forbidden"),
        # These stray loads never reach C, so only the fence can tell.
        ("matmul/cuda/gpu_tiled.cu", "row < m && start + x < k", "start + x < k", "forbidden"),
        ("add/gpu_naive.cu", "row >= m", "row >= (column + 1 < n ? ld : m)", "wrong"),
        ("add/gpu_vectorized.cu", "alike && ", "", "forbidden"),
    ],
    ids=["first barrier", "second barrier", "store bounds", "load bounds", "padding", "alignment"],
)
def test_a_planted_fault_is_caught(tmp_path, kernel, text, replacement, symptom):
    source = (KERNELS / kernel).read_text()
    assert source.count(text) == 1
    broken = tmp_path / "broken.cu"
    broken.write_text(source.replace(text, replacement))
    with pytest.raises(KernelFault, match=symptom):
        check_on_host(broken, "float32")
