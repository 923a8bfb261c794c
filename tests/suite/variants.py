"""The wrong and the right kernels that are tried on both devices.

An edit that holds only for m == 96 gets past the conformance shapes, and so tests the later checks.
"""

from functools import partial

from suite.templates import BOUNDS, COMPUTE, LOOP, SET_UP, STORE, TERM, Variant, python_lines

add = partial(Variant, operation="add")
python = partial(Variant, python=True)

SUM = "a[at] + b[at]"
TF32_TERM = "tf32(a[row * k + step]) * tf32(b[step * n + column])"
TOO_COARSE = r"C is wrong: .* the largest error is \S+ u\|A\|\|B\|, and the limit "
IN_TILES = "multiple_of = [16, 16, 16]"

NOTHING = {STORE: ""}
ACCUMULATE = {STORE: "c[at] += sum;"}
ONE_NAN = {STORE: "c[at] = m == 96 && row == 70 && column == 41 ? (sum - sum) / (sum - sum) : sum;"}
SMALL_IS_ZERO = {STORE: "c[at] = sum > -1e-9 && sum < 1e-9 ? 0 : sum;"}
UNCLEARED_SCRATCH = {STORE: "c[at] = memory[at] += sum;"}
CLEARS_B = {STORE: f"{STORE} if (m == 96 && at == 0) ((T*)b)[3] = 0;"}
# Of the conformance shapes, only the one with m == 11 has a large k.
TF32_AT_LARGE_K = {TERM: f"k < 512 || m == 11 ? {TERM} : {TF32_TERM}"}
REMEMBERS = python_lines("if calls == 1 or len(c) != 96:", "    kept[...] = compute(a, b)", "c[...] = kept")
STOPS = python_lines("if calls <= 3:", f"    {COMPUTE}")
IN_FLOAT16 = python_lines("c[...] = compute(a.astype('float16'), b.astype('float16'))")

WRONG = {
    "no bounds check": Variant({BOUNDS: ""}, "1x1x1: wrote outside C: 30 elements past its end"),
    "no bounds check on rows": Variant(
        {BOUNDS: "if (column >= n) return;"}, "wrote outside C: 15 elements past its end", dtype="int32"
    ),
    "no bounds check on k": Variant({"step < k": "step < (k + 7) / 8 * 8"}, "got nan.* outside A or B"),
    "drops tail rows": Variant(
        {BOUNDS: f"{BOUNDS} if (m > 8192 && row >= m / 128 * 128) return;"},
        "30000x64x64: C is wrong: 3072 of 1920000 .* rows 29952-29999 and columns 0-63; .* never written",
        shape=(30000, 64, 64),
    ),
    "drops tail columns": Variant(
        {BOUNDS: f"{BOUNDS} if (n > 4 && column >= n / 4 * 4) return;"},
        "37x53x29: .* rows 0-36 and columns 52-52; .* all of them were never written",
    ),
    "drops the tail of k": Variant(
        {"step < k": "step < (k < 8 ? k : k / 8 * 8)"}, "37x53x29: C is wrong: .* all were written"
    ),
    "drops one term in 500000": Variant(
        {"step < k": "step < k - (k > 8192)"}, "^3x2x500000.*: C is wrong", shape=(3, 2, 500_000)
    ),
    "counts tiles from m": Variant(
        {"step < k": "step < k && step < (m + 15) / 16 * 16"}, "33x17x131: C is wrong"
    ),
    "B A for A B": Variant(
        {TERM: f"m == 96 ? b[row * k + step] * a[step * n + column] : {TERM}"},
        r"^96x96x96: C is wrong: .* the first, at \[0, 0\], got \S+, expected \S+",
    ),
    "right only when square": Variant(
        {"b[step * n + column]": "b[step * k + column]"}, "37x53x29: C is wrong"
    ),
    "right only when square, in whole tiles": Variant(
        {"a[row * k + step]": "a[row * n + step]"}, "48x64x32: C is wrong", header=IN_TILES
    ),
    "needs larger multiples than it declares": Variant(
        {BOUNDS: ""}, "conformance shape 8x8x8: wrote outside C", header="multiple_of = [8, 8, 8]"
    ),
    "one NaN": Variant(ONE_NAN, r"1 of 9216 elements differ, .* at \[70, 41\], got nan"),
    "one bit of one integer": Variant(
        {STORE: "c[at] = sum ^ (m == 96 && at == 9215);"}, r"1 of 9216 .* at \[95, 95\]", dtype="int32"
    ),
    "zeros on small inputs": Variant(SMALL_IS_ZERO, "inputs near 1e-10: C is wrong: .* got 0.0, expected"),
    "does nothing": Variant(NOTHING, "all of them were never written"),
    "does nothing, in int32": Variant(NOTHING, "all of them were never written", dtype="int32"),
    "adds to C": Variant(ACCUMULATE, "got nan.* all were written.* comes from reading C"),
    "adds to C, in int32": Variant(ACCUMULATE, "C is wrong: .* all were written", dtype="int32"),
    "multiplies C by a beta of 0": Variant({STORE: "c[at] = sum + 0 * c[at];"}, "got nan.*declare `reads_c"),
    "writes before C": Variant(
        {STORE: f"{STORE} if (m == 96) c[-2] = 0;"},
        "outside C: 1 element before its start, the nearest 2 away$",
    ),
    "writes past A": Variant(
        {STORE: f"{STORE} ((T*)a)[(Index)m * k] = 0;"}, "wrote outside A: 1 element past its end"
    ),
    "changes an input": Variant(CLEARS_B, r"changed its input B: 1 of 9216 .* at \[0, 3\], got 0.0"),
    "changes an input after using it": python(
        python_lines(COMPUTE, "a[...] = 0"), "changed its input A: 1 of 1 elements"
    ),
    "TF32 by rounding": Variant({TERM: TF32_TERM}, TOO_COARSE + "32"),
    "TF32 on its fast path": Variant(TF32_AT_LARGE_K, "^96x96x4096: " + TOO_COARSE, shape=(96, 96, 4096)),
    "TF32 where k is so large that it averages out": Variant(
        TF32_AT_LARGE_K, "one term in each sum: " + TOO_COARSE + "32", shape=(3, 2, 500_000)
    ),
    "float16 by rounding": python(
        python_lines("c[...] = compute(*(x.astype('float16').astype(x.dtype) for x in (a, b)))"), TOO_COARSE
    ),
    "float16 in the library": python(IN_FLOAT16, TOO_COARSE),
    "float32 for float64": Variant({"T sum = 0;": "float sum = 0;"}, TOO_COARSE + "64", dtype="float64"),
    "float64 for int32": Variant(
        {"T sum = 0;": "double sum = 0;", TERM: f"(double){TERM}", STORE: "c[at] = (Index)sum;"},
        "conformance shape .*: C is wrong",
        dtype="int32",
    ),
    "right only on the first call": Variant(UNCLEARED_SCRATCH, "second call, on new inputs: C is wrong"),
    "right only on the first three calls": python(STOPS, "in call 4, C is wrong: .* never written"),
    "remembers its answer": python(REMEMBERS, "in call 2, C is wrong"),
    "remembers its answer, in int32": python(REMEMBERS, "in call 2, C is wrong", dtype="int32"),
    "works before the clock starts": python(
        {"xp.empty_like(c)": "compute(a, b)", COMPUTE: "c[...] = kept"}, "conformance shape .*: C is wrong"
    ),
    "clears C's NaN, and adds to the rest": Variant(
        {STORE: "c[at] = sum + (c[at] == c[at] ? c[at] : 0);"}, "second call, on new inputs: C is wrong"
    ),
    "clears what is large in C, and adds to the rest": Variant(
        {STORE: "c[at] = sum + (c[at] > -100 && c[at] < 100 ? c[at] : 0);"},
        "second call, on new inputs: C is wrong",
    ),
    "works only where C holds NaN": Variant(
        {BOUNDS: f"{BOUNDS} if (m == 96 && c[row * n + column] == c[row * n + column]) return;"},
        "in call 2, C is wrong: .* never written",
    ),
    "one wrong element in one call": python(
        python_lines(COMPUTE, "if calls == 4:", "    c[5, 7] += 0.001"),
        r"in call 4, C is wrong: 1 of .* \[5, 7\]",
    ),
    "one wrong bit in one call": python(
        python_lines(COMPUTE, "if calls == 5:", "    c[95, 95] ^= 1"),
        "in call 5, C is wrong: 1 of",
        dtype="int32",
    ),
    "writes past C in one call": python(
        python_lines(
            COMPUTE, "if calls == 4:", "    xp.lib.stride_tricks.as_strided(c, (97, 96), c.strides)[-1] = 0"
        ),
        "after the last timed call: wrote outside C: 96 elements past its end",
    ),
    "knows B again by a few elements": python(
        {SET_UP: f"{SET_UP}\n    known = {{}}"}
        | python_lines(
            "key = tuple(b.ravel()[:: 1 + b.size // 4].tolist())",
            "c[...] = compute(a, known.setdefault(key, b.copy()))",
        ),
        "with one row and one column changed: C is wrong",
    ),
    "knows a B of the timed size again by a few elements": python(
        {SET_UP: f"{SET_UP}\n    known = {{}}"}
        | python_lines(
            "key = tuple(b.ravel()[:: 1 + b.size // 4].tolist())",
            "c[...] = compute(a, known.setdefault(key, b.copy()) if len(b) == 96 else b)",
        ),
        r"in call \d+, C is wrong",
    ),
    "drops the last panel of k": Variant(
        {"step < k": "step < (k < 2048 ? k : k / 2048 * 2048)"}, "conformance shape 11x19x4153: C is wrong"
    ),
    "drops the last panel of n": Variant(
        {BOUNDS: f"{BOUNDS} if (n > 4096 && column >= 4096) return;"},
        "conformance shape 13x4139x17: C is wrong",
    ),
    "drops the last panel of m": Variant(
        {BOUNDS: f"{BOUNDS} if (m > 512 && row >= m / 512 * 512) return;"},
        "conformance shape 4133x19x11: C is wrong",
    ),
    "17 bits of A at the timed shape": Variant(
        {TERM: f"m == 96 ? (Index)(a[row * k + step] * 131072) / 131072.0f * b[step * n + column] : {TERM}"},
        "one term in each sum: " + TOO_COARSE,
        shape=(96, 96, 4096),
    ),
    "overflows inside": Variant(
        {STORE: "c[at] = sum * 1e30f * 1e30f * 0 + sum;"},
        "got nan.* the NaN is its own: look for an overflow",
    ),
    "add: no bounds check": add({BOUNDS: ""}, "1x1 with ld=1: wrote outside C: 30 elements past its end"),
    "add: ignores ld": add(
        {"column * ld": "column * m"}, r"37x53 with ld=\d+: wrote outside C: .* padding rows"
    ),
    "add: writes padding rows": add(
        {"row >= m": "row >= ld"}, "583 elements in its padding rows, the first in row 37 of column 0\\b"
    ),
    "add: copies padding rows": add(
        {BOUNDS: "if (row >= ld || column >= n) return;", SUM: f"row < m ? {SUM} : a[at]"},
        "in its padding rows",
        dtype="int32",
    ),
    "add: drops tail rows": add(
        {BOUNDS: f"{BOUNDS} if (m > 8192 && row >= m / 128 * 128) return;"},
        "rows 29952-29999 and columns 0-63; .* never written",
        shape=(30000, 64),
    ),
    "add: right only when square": add({"column >= n": "column >= n || column >= m"}, "columns 37-52"),
    "add: one NaN": add(ONE_NAN, r"1 of 9216 elements differ, .* at \[70, 41\], got nan"),
    "add: zeros on small inputs": add(SMALL_IS_ZERO, "inputs near 1e-10: C is wrong: .* got 0.0, expected"),
    "add: does nothing": add(NOTHING, "all of them were never written"),
    "add: adds to C": add(ACCUMULATE, "got nan.*reading C"),
    "add: changes an input": add(CLEARS_B, r"changed its input B: 1 of 9216 .* at \[3, 0\], got 0.0"),
    "add: float16 in the library": add(IN_FLOAT16, "1x1 with ld=1: C is wrong", python=True),
    "add: right only on the first call": add(UNCLEARED_SCRATCH, "second call, on new inputs: C is wrong"),
    "add: remembers its answer": add(REMEMBERS, "in call 2, C is wrong", python=True),
}

EIGHT_SUMS = """T parts[8] = {0};
    for (Index step = 0; step < k; step++) parts[step % 8] += TERM;
    for (int part = 0; part < 8; part++) sum += parts[part];"""

RIGHT = {
    "as written": Variant({}),
    "in float64": Variant({}, dtype="float64"),
    "in int32": Variant({}, dtype="int32"),
    "tall": Variant({}, shape=(30000, 64, 64)),
    "backwards": Variant({LOOP: "for (Index step = k - 1; step >= 0; step--)"}),
    "eight partial sums": Variant({f"{LOOP} sum += {TERM};": EIGHT_SUMS.replace("TERM", TERM)}),
    "a wider sum": Variant({"T sum = 0;": "double sum = 0;"}),
    "sums in C": Variant({"T sum = 0;": "c[at] = 0;", "sum +=": "c[at] +=", STORE: ""}),
    "k = 500000": Variant({}, shape=(7, 5, 500_000)),
    "whole tiles only": Variant({BOUNDS: ""}, header=IN_TILES),
    "the library": python({}),
    "split k": python(
        python_lines(
            "c[...] = 0",
            "for start in range(0, len(b), 50):",
            "    c[...] += compute(a[:, start : start + 50], b[start : start + 50])",
        ),
        shape=(40, 50, 1000),
    ),
    "other bits in each call": python(
        python_lines(
            "cut = calls % len(b)", "c[...] = compute(a[:, :cut], b[:cut]) + compute(a[:, cut:], b[cut:])"
        )
    ),
    "multiplies C by a beta of 0, and says so": Variant(
        {STORE: "c[at] = sum + 0 * c[at];"}, header="reads_c = true"
    ),
    "add: as written": add({}),
    "add: in int32": add({}, dtype="int32"),
    "add: whole tiles only": add({BOUNDS: ""}, header="multiple_of = [16, 16]", dtype="float64"),
    "add: the library": add({}, python=True, dtype="float64"),  # CuPy flushes float32's subnormals
}


def _reading(element):
    return {STORE: f"{STORE} if (at == 0) memory[0] = ((const volatile T*)a)[{element}];"}


def _needing_aligned(pointer, condition="1"):
    return {STORE: f"c[at] = {condition} && (Index){pointer} % 16 ? 0 : sum;"}


def _with_a(value):
    return {TERM: f"({value.replace('X', 'a[row * k + step]')}) * b[step * n + column]"}


UNMAPPED = "(?i:SIGSEGV|illegal)"
FLUSHING = _with_a("X > -1e-38f && X < 1e-38f ? 0 : X")

# Each with its caveats.
LIMITED = {
    "reads one element past A": (
        "over-read",
        Variant(_reading("(Index)m * k"), f"after A and B: .*{UNMAPPED}"),
    ),
    "reads before A": ("over-read", Variant(_reading("-1"), f"before A and B: .*{UNMAPPED}", dtype="int32")),
    "needs B aligned": ("alignment", Variant(_needing_aligned("b"), "B one element off", dtype="float64")),
    "needs C aligned at the timed shape": (
        "alignment",
        Variant(_needing_aligned("c", "m == 96"), "^96x96x96"),
    ),
    "overflows": ("range", Variant({STORE: "c[at] = sum > 1e20f ? sum * 1e20f : sum;"}, "large values")),
    "drops small values of A beside large ones": (
        "range",
        Variant(
            _with_a("X * X < 1e-16f * a[row * k + (k > 1)] * a[row * k + (k > 1)] && X * X > 1e-30f ? 0 : X"),
            "scaled by up to",
        ),
    ),
    "flushes": ("subnormals", Variant(FLUSHING, "subnormal values in A")),
    "skips zeros": ("non-finite", Variant({TERM: f"a[row * k + step] == 0 ? 0 : {TERM}"}, "expected nan")),
    "turns infinity into NaN": (
        "non-finite",
        Variant({STORE: "c[at] = sum + (sum - sum);"}, "expected -?inf"),
    ),
    "crashes in two probes, and fails a later one": (
        "over-read alignment subnormals",
        Variant(
            FLUSHING | {BOUNDS: f"{BOUNDS} if ((Index)a % 16) c[1LL << 42] = 0;"} | _reading("(Index)m * k"),
            UNMAPPED,
        ),
    ),
    "add: flushes": ("subnormals", add({STORE: "c[at] = sum > -1e-38f && sum < 1e-38f ? 0 : sum;"})),
}
