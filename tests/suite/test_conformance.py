"""Faults that only other shapes, an earlier call, other buffers or other numbers of threads bring out."""

import math

import pytest

from gemmlab.catalog import Catalog
from gemmlab.measure.shapes import Shapes
from suite.harness import measure, problem
from suite.templates import Variant

thorough = pytest.mark.thorough

KERNEL = """// /// kernel
// operation = "matmul"
// {header}
// ///
#include <stdlib.h>
#include <string.h>
#define PARAMETERS int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c
#define PRODUCT(at, term) for (int64_t i = 0; i < m; i++) for (int64_t j = 0; j < n; j++) {{ \\
    T sum = 0; for (int64_t p = 0; p < k; p++) sum += term; c[at] = sum; }}
static void plain(PARAMETERS) {{ PRODUCT(i * n + j, a[i * k + p] * b[p * n + j]) }}
static struct {{ int64_t m, n, k; const T *a, *b; T* c; }} plan;
#define REPLAN plan.m = m, plan.n = n, plan.k = k, plan.a = a, plan.b = b, plan.c = c
#define IS_NEW (plan.m != m || plan.n != n || plan.k != k)
#define PLAIN plain(m, n, k, a, b, c);
#define B_TRANSPOSED PRODUCT(i * n + j, a[i * k + p] * b[j * k + p])
#define ROWS(first, count) plain(count, n, k, a + (first) * k, b, c + (first) * n);
{before}
void matmul(PARAMETERS) {{
{body}
}}
"""
TEAM = "#pragma omp parallel\n{ int64_t team = omp_get_num_threads(), id = omp_get_thread_num(); %s }"
FAIR_SHARE = "ROWS(m * id / team, m * (id + 1) / team - m * id / team)"
DROPS_THE_TAIL = "PRODUCT(i * n + j, k < 32 || p < k / 32 * 32 ? a[i * k + p] * b[p * n + j] : 0)"


def row_of(folder, host, body, shape=96, header="", **settings):
    before = "#include <omp.h>" if "omp_" in body else ""
    (path := folder / "mine.c").write_text(KERNEL.format(header=header, before=before, body=body))
    (row,) = measure(folder, host, path, [shape], **settings)
    return row


def assert_wrong(row, *says):
    assert (row.status, row.samples) == ("wrong", []), row.detail
    assert all(each in row.detail for each in says), row.detail


@pytest.mark.parametrize(
    ("condition", "shape"),
    [
        ("m == 1 && n > 1", "1x131x67"),
        ("n == 1 && m > 1", "131x1x67"),
        ("k == 1 && m > 1", "67x131x1"),
        ("m * n == 1 && k > 1", "1x1x131"),
        ("m == n && n == k && k % 2 && k > 1", "45x45x45"),
    ],
)
def test_a_path_of_its_own(condition, shape, tmp_path, host):
    assert_wrong(
        row_of(tmp_path, host, f"PLAIN if ({condition}) c[m * n - 1] = 0;"), f"shape {shape}: C is wrong"
    )


@pytest.mark.parametrize(
    ("key", "says"),
    [
        ("plan.m != m || plan.n != n", "37x53x61 after 37x53x29"),
        pytest.param("plan.m != m || plan.k != k", "37x85x29 after 37x53x29", marks=thorough),
        pytest.param("plan.n != n || plan.k != k", "69x53x29 after 37x53x29", marks=thorough),
        ("plan.m * plan.n != m * n || plan.k != k", "53x37x29 after 37x53x29"),
    ],
)
def test_a_plan_that_is_looked_up_by_some_of_the_sizes(key, says, tmp_path, host):
    body = f"if ({key} || m * n == 131) REPLAN; plain(plan.m, plan.n, plan.k, a, b, c);"
    assert_wrong(row_of(tmp_path, host, body), says)


def test_a_plan_for_large_shapes_alone(tmp_path, host):
    body = "if (m < 64 || n < 64 || k < 64 || IS_NEW) REPLAN; plain(m, n, k, plan.a, plan.b, plan.c);"
    assert_wrong(row_of(tmp_path, host, body), "129x257x65 again")


def test_a_plan_that_forgets_the_leading_dimension(tmp_path, host):
    planning = (
        "static Index rows, columns, kept; if (rows != m || columns != n) rows = m, columns = n, kept = ld;"
    )
    edits = {"const Index at = column * ld": f"{planning} const Index at = column * kept"}
    (row,) = measure(tmp_path, host, Variant(edits, operation="add").write(tmp_path, "cpu"), [96])
    assert_wrong(row, "37x53 with ld=37 again")


def test_padding_that_is_cleared_only_when_it_grows(tmp_path, host):
    body = """static T row[8192];
    if (plan.m != m || plan.n != n || plan.k < k) memset(row, 0, sizeof row);
    REPLAN; memcpy(row, a, k * sizeof(T)); PLAIN c[0] += row[k];"""
    assert_wrong(row_of(tmp_path, host, body), "37x53x29 after 37x53x61")


@pytest.mark.parametrize(
    ("looked_at", "says"),
    [
        ("0", "in other buffers"),
        ("plan.a != a", "with B in another buffer"),
        pytest.param("plan.b != b || plan.c != c", "with A in another buffer", marks=thorough),
        pytest.param("plan.a != a || plan.b != b", "with C in another buffer", marks=thorough),
    ],
)
def test_a_plan_that_keeps_pointers(looked_at, says, tmp_path, host):
    body = f"if (IS_NEW || {looked_at}) REPLAN; plain(m, n, k, plan.a, plan.b, plan.c);"
    assert_wrong(row_of(tmp_path, host, body), f"37x53x29 again, {says}")


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("if (IS_NEW || plan.a != a || plan.b != b || plan.c != c) REPLAN;", ""),
        ("if (!plan.m) REPLAN;", 'call = "matmul(m, n, k, a, b, c)"'),
    ],
    ids=["by all its arguments", "in a launcher"],
)
def test_a_right_plan(body, header, tmp_path, host):
    row = row_of(tmp_path, host, f"{body} plain(plan.m, plan.n, plan.k, plan.a, plan.b, plan.c);", 96, header)
    assert (row.status, row.caveats) == ("ok", {}), row.detail


@pytest.mark.parametrize(
    ("share", "says"),
    [
        (
            "int64_t each = (m + 1) / team, left = m - id * each; ROWS(id * each, left < each ? left : each)",
            "7 threads",
        ),
        (f"if (team != 3 || id < 2) {FAIR_SHARE}", "3 threads"),
        pytest.param(f"if (team != 7 || m != 96) {FAIR_SHARE}", "96x96x96 with 7 threads", marks=thorough),
    ],
)
def test_wrong_with_other_threads(share, says, tmp_path, host):
    row = row_of(tmp_path, host, TEAM % share, threads=1 if "team !=" in share else 2)
    if host.cpu.cores > 1 or "team !=" in share:
        assert_wrong(row, says)
        assert "gemmlab limits" not in row.detail


def test_wrong_with_one_thread(tmp_path, host):
    if host.cpu.cores < 2:
        pytest.skip("it would be timed with one")
    assert_wrong(row_of(tmp_path, host, TEAM % "if (id == 1) PLAIN", threads=2), "with 1 thread:")


def test_openmp_in_an_included_file(tmp_path, host):
    (tmp_path / "team.h").write_text(TEAM % f"if (id < 4) {FAIR_SHARE}")
    body = 'int omp_get_num_threads(), omp_get_thread_num();\n#include "team.h"'
    (tmp_path / "body.h").write_text(body)
    assert_wrong(row_of(tmp_path, host, '#include "body.h"', threads=1), "with 7 threads")


@pytest.mark.parametrize(
    "body",
    [
        "static int64_t team; if (!team) team = omp_get_max_threads();\n"
        f"#pragma omp parallel\n{{ int64_t id = omp_get_thread_num(); {FAIR_SHARE} }}",
        f"#pragma omp parallel num_threads(2)\n{{ int64_t team = 2, id = omp_get_thread_num(); {FAIR_SHARE} }}",
    ],
    ids=["it keeps the first number", "it asks for two"],
)
def test_right_with_any_threads(body, tmp_path, host):
    if host.cpu.cores < 2:
        pytest.skip("too few cores")
    row = row_of(tmp_path, host, body, threads=2)
    assert (row.status, row.caveats) == ("ok", {}), row.detail


def test_a_fault_within_a_condition(tmp_path, host):
    row = row_of(tmp_path, host, DROPS_THE_TAIL, 64, 'where = ["m == n and n == k"]')
    assert_wrong(row, "conformance shape 37x37x37")


def test_right_within_a_condition(tmp_path, host):
    row = row_of(tmp_path, host, DROPS_THE_TAIL, 64, 'where = ["m == n", "k % 32 == 0"]')
    assert (row.status, row.caveats, len(row.probed_shapes) >= 3) == ("ok", {}, True), row.detail


@pytest.mark.parametrize(
    ("condition", "timed", "unit"),
    [
        ("m == n and n == k", (64, 64, 64), 1),
        ("n == 2 * m and k == m", (64, 128, 64), 1),
        ("m == n + 1", (65, 64, 64), 1),
        ("min(m, n, k) >= 300", (512, 512, 512), 1),
        ("min(m, n, k) >= 2048", (2048, 2048, 2048), 1),
        ("max(m, n, k) <= 16", (16, 16, 16), 1),
        ("m * n * k <= 4096 and k > 8", (16, 16, 16), 1),
        ("k % 48 == 0 and m == n and n == k", (96, 96, 96), 48),
        ("k % (3 * DEPTH) == 0 and k > 100", (64, 64, 120), 15),
        ("k % 16 == 1 and k > 1 and m == k", (65, 64, 65), 1),
        ("k in (64, 99)", (64, 64, 64), 1),
    ],
)
def test_awkward_shapes_are_found_in_any_condition(condition, timed, unit, tmp_path):
    header = f'where = ["{condition}"]\n// params = {{DEPTH = 5}}'
    (path := tmp_path / "mine.c").write_text(KERNEL.format(header=header, before="", body=""))
    kernel, params = Catalog().add(path), {"DEPTH": 5}
    shapes = Shapes(kernel, problem("matmul", timed), params).awkward()
    assert not any(kernel.unfit(problem("matmul", shape), params) for shape in shapes)
    assert any(k // unit % 2 and k > unit for _, _, k in shapes), shapes
    assert sum(math.prod(shape) > 2**29 for shape in shapes) <= 1


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("plain((m + 15) / 16 * 16, n, k, a, b, c);", "`multiple_of`"),
        ("PRODUCT(j * m + i, a[p * m + i] * b[j * k + p])", "all three matrices are column-major"),
        ("PRODUCT(j * m + i, a[i * k + p] * b[p * n + j])", "writes C transposed, as column-major"),
        ("B_TRANSPOSED", "if B is stored the other way round"),
    ],
)
def test_hint(body, says, tmp_path, host):
    assert_wrong(row_of(tmp_path, host, body), says)


@pytest.mark.parametrize("more", ["", "if (m == 128) abort();"], ids=["wrong there too", "it crashes there"])
def test_no_hint_without_evidence(more, tmp_path, host):
    row = row_of(tmp_path, host, f"PLAIN c[0] += 1; {more}")
    assert_wrong(row, "conformance shape 1x1x1: C is wrong")
    assert "It is right" not in row.detail
