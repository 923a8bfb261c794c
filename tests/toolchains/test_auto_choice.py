"""What gpu_auto builds for a shape and a GPU, found without a GPU."""

import pytest

from gemmlab.catalog import Catalog
from suite.harness import inspector, problem

pytest.importorskip("cuda.bindings.nvrtc")


@pytest.mark.parametrize(
    ("capability", "shape", "source"),
    [
        ("9.0", (5000, 1, 3000), "direct.cuh"),
        ("9.0", (100, 100, 100), "thin.cuh"),
        ("9.0", (40, 5000, 3000), "fused.cuh"),
        ("9.0", (4000, 4000, 4000), "split_multiply.cuh"),
        ("8.0", (40, 5000, 3000), "thin.cuh"),
        ("12.0", (4000, 4000, 4000), "gpu_warptiled.cu"),
        ("7.5", (40, 5000, 3000), "direct.cuh"),
    ],
)
def test_auto_builds_the_kernel_that_suits(tmp_path, capability, shape, source):
    builder = inspector(Catalog().kernels["matmul"]["gpu_auto"], tmp_path, "float32", capability)
    builds = builder.inspect(problem("matmul", shape, "float32"), {})
    assert source in [unit.path.name for unit, _ in builds]


@pytest.mark.parametrize(
    ("capability", "shape", "source"),
    [
        ("9.0", (16, 5000, 3000), "skinny.cuh"),
        ("9.0", (300, 400, 20_000), "skinny.cuh"),
        ("9.0", (4000, 4000, 4000), "halves.cuh"),
        ("8.0", (4000, 4000, 4000), "gpu_mma.cu"),
        ("7.5", (40, 5000, 3000), "direct.cuh"),
    ],
)
def test_auto_builds_the_kernel_that_suits_16_bits(tmp_path, capability, shape, source):
    builder = inspector(Catalog().kernels["matmul"]["gpu_auto"], tmp_path, "bfloat16", capability)
    builds = builder.inspect(problem("matmul", shape, "bfloat16"), {})
    assert source in [unit.path.name for unit, _ in builds]
