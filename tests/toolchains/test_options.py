"""A named option reaches a kernel as a macro or a keyword, if its header lists the value."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from gemmlab.catalog import read_kernel
from gemmlab.errors import Skip, UserError
from gemmlab.model import Precision
from gemmlab.operations import OPERATIONS
from gemmlab.operations.matmul import Matmul
from gemmlab.toolchains.builder import Builder

TEXTS = {
    ".c": """void tinted(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c) {
#ifdef TINT_RED
    *c = 2;
#else
    *c = 1;
#endif
}""",
    ".py": "def prepare(a, b, c, tint='none'): return lambda: c.fill(1 + (tint == 'red'))",
}


@dataclass(frozen=True)
class Tinted(Matmul):
    tint: Literal["none", "red", "blue"] = "none"
    name = "tinted"


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "tinted", Tinted())

    def of(suffix, listed, operation="tinted", **options):
        (path := tmp_path / f"k{suffix}").write_text(TEXTS[suffix])
        kernel = read_kernel(path, fields={"operation": operation, "device": "cpu", "options": listed})
        arrays = np.zeros((3, 1, 1), np.float32)
        Builder(kernel, {}, Precision.parse("float32"), tmp_path).prepare(arrays, options)()
        return arrays[2].item()

    return of


@pytest.mark.parametrize("suffix", TEXTS)
def test_a_kernel_gets_what_it_lists_and_is_skipped_for_the_rest(result, suffix):
    listed = {"Tint": ["none", "RED"]}
    assert [result(suffix, listed), result(suffix, listed, tint="red"), result(suffix, {})] == [1, 2, 1]
    with pytest.raises(Skip, match="k has no `tint: blue`, only none, red"):
        result(suffix, listed, tint="blue")
    with pytest.raises(Skip, match="k has no `tint: red`, only none"):
        result(suffix, {}, tint="red")


@pytest.mark.parametrize(
    ("listed", "operation", "says"),
    [
        ({"tint": "rad"}, "tinted", "unknown tint 'rad'. Did you mean 'red'"),
        ({"hint": "red"}, "tinted", "unknown option 'hint'. Did you mean 'tint'"),
        ({"tint": []}, "tinted", "the header's `options` cannot be"),
        ({"beta": 0}, "gemm", "no place for beta"),
    ],
)
def test_a_header_that_lists_what_there_is_not(result, listed, operation, says):
    with pytest.raises(UserError, match=says):
        result(".c", listed, operation)
