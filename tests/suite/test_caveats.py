"""A kernel with a limit keeps its time, and has just that limit named."""

import platform
import re

import pytest

from suite.harness import DEVICES, measure
from suite.properties import shipped
from suite.templates import BOUNDS, LOOP, STORE, TERM, Variant
from suite.variants import LIMITED

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is written for x86-64")


def _padded_by_stale(kept, cleared, size):
    """Only one factor's tail is cleared, so the other's is whatever an earlier call left."""
    return {
        f"{LOOP} sum += {TERM};": f"{LOOP} memory[step] = {kept};\n"
        f"for (Index step = 0; step < (k + {size - 1}) / {size} * {size}; step++)"
        f"sum += memory[step] * (step < k ? {cleared} : 0);"
    }


OF_A, OF_B = "a[row * k + step]", "b[step * n + column]"
LAST = "row == m - 1 && column == n - 1"
TOWARD_ZERO, TO_NEAREST = "__builtin_ia32_ldmxcsr(0x7F80);", "__builtin_ia32_ldmxcsr(0x1F80);"


def _leaving(statement, says, **more):
    edits = {BOUNDS: f"{BOUNDS} {TO_NEAREST}", STORE: f"{STORE} if ({LAST}) {{ {statement} }}"}
    return Variant(edits, says, **more)


STATES = {
    "rounding": _leaving(TOWARD_ZERO, "the rounding mode changed$"),
    "rounding, which its next call would feel": Variant(
        {STORE: f"{STORE} if ({LAST}) {TOWARD_ZERO}"}, "rounding"
    ),
    "traps": Variant({STORE: f"{STORE} if ({LAST}) __builtin_ia32_ldmxcsr(0x1F00);"}, "traps"),
    "flushing, in int32": _leaving("__builtin_ia32_ldmxcsr(0x9F80);", "subnormals flushed", dtype="int32"),
    "only at the timed shape": _leaving(f"if (m == 96) {TOWARD_ZERO}", "rounding"),
    "only in the first call": _leaving(f"if (!memory[0]++) {TOWARD_ZERO}", "rounding"),
    "only on NaN": _leaving(f"if (sum != sum) {TOWARD_ZERO}", "rounding"),
    "MMX": _leaving('__asm__ volatile("movq %0, %%mm0" : : "r"(at));', "emms"),
    "x87's precision": _leaving(
        'short word = 0x7F; __asm__ volatile("fldcw %0" : : "m"(word));', "precision"
    ),
}


@on_x86
@pytest.mark.parametrize("name", STATES)
def test_state(name, tmp_path, host):
    variant = STATES[name]
    (row,) = measure(tmp_path, host, variant.write(tmp_path, "cpu"), [96], dtype=variant.dtype)
    assert (row.status, list(row.caveats)) == ("ok", ["state"]), (row.detail, row.caveats)
    assert re.search(variant.says, row.caveats["state"])


@on_x86
def test_a_state_is_not_blamed_on_the_next_sweep_point(tmp_path, host):
    edits = {STORE: f"{STORE} if (LEAK && {LAST}) __builtin_ia32_ldmxcsr(0x9F80);"}
    kernel = Variant(edits, header="params = { LEAK = 0 }").write(tmp_path, "cpu")
    leaking, clean = measure(tmp_path, host, kernel, [32], sweep={"LEAK": [1, 0]})
    assert ("state" in leaking.caveats, clean.caveats) == (True, {})


@pytest.mark.parametrize("edits", [_padded_by_stale(OF_B, OF_A, 64), _padded_by_stale(OF_A, OF_B, 4)])
def test_a_nan_that_lingers_in_a_panel(edits, tmp_path, host):
    (row,) = measure(tmp_path, host, Variant(edits).write(tmp_path, "cpu"), [96])
    assert (row.status, list(row.caveats)) == ("ok", ["non-finite"]), row.detail
    assert "after a call on NaN" in row.caveats["non-finite"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", LIMITED)
def test_limit(name, device, tmp_path, host, monkeypatch):
    monkeypatch.setattr("gemmlab.measure.sampling.is_spent", lambda blocks, *_: blocks > 0)
    caveats, variant = LIMITED[name]
    budget = 5 if "timed shape" in name else 0.01  # a timed shape is probed if the budget affords it
    rows = measure(
        tmp_path, host, variant.write(tmp_path, device), [96, 8], dtype=variant.dtype, budget=budget
    )
    for row in rows:
        assert (row.status, " ".join(row.caveats)) == ("ok", caveats), (row.detail, row.caveats)
        assert row.samples
        assert re.search(variant.says, " ".join(row.caveats.values())), row.caveats


@pytest.mark.parametrize(
    "kernel",
    [
        *(
            pytest.param(kernel, marks=[] if kernel.name == "omp_packed" else pytest.mark.thorough)
            for kernel in shipped("cpu")
        ),
        *(pytest.param(kernel, marks=pytest.mark.gpu) for kernel in shipped("gpu")),
    ],
    ids=lambda kernel: f"{kernel.header.operation}-{kernel.name}",
)
def test_a_shipped_kernel_explains_any_caveat(kernel, tmp_path, host):
    (row,) = measure(tmp_path, host, kernel.path, [64], dtype=kernel.header.dtypes[0])
    if row.status == "skipped":
        pytest.skip(row.detail)
    assert (row.status, bool(row.probed_shapes)) == ("ok", True), row.detail
    assert {name: why for name, why in row.caveats.items() if f"`{name}`" not in kernel.explanation} == {}
