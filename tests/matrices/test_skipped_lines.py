"""Only what is plainly a title, a header or a comment is skipped."""

import pytest

SPREADSHEET_ERRORS = [
    *["#N/A", "#DIV/0!", "#NAME?", "#SPILL!", "#GETTING_DATA", "#Error", "#Num!", "#####", "Err:502"],
    *["#NV", "#WERT!", "#ÜBERLAUF!", "Fehler:502", "#¡VALOR!", "#¿NOMBRE?", "#N/D", "#DEEL/0!", "#YOK"],
    *["#HIÁNYZIK", "#NENÍ_K_DISPOZICI", "#Н/Д", "#ДЕЛ/0!", "#Δ/Υ", "#スピル!"],  # noqa: RUF001
]
NO_NUMBERS = ["******", "*", "-1.#IND", "1.#QNAN0", "-1.#IND00e+000", "-nan(ind)", "NaNQ", "∞", "???"]


@pytest.mark.parametrize("mark", SPREADSHEET_ERRORS + NO_NUMBERS)
@pytest.mark.parametrize(
    ("layout", "line"),
    [
        ("1,5;2;3\n{0};5;6\n7;8;9,5\n", 2),
        ("{0},2,3\n4,5,6\n", 1),
        ("{0} {0} {0}\n4 5 6\n", 1),
        ("{0} {0} 3\n4 5 6\n", 1),
        ("x\ty\n{0}\t{0}\n4\t5\n", 2),
        ("1|2\n{0}|4\n", 2),
        ("{0};1\n{0};2\n", 1),
        ('"{0}",2\n3,4\n', 1),
        ("{0}\n1.5\n2.5\n", 1),
        ("Values\n{0}\n2.5\n", 2),
    ],
)
def test_a_row_that_starts_with_an_error_is_refused_with_the_cell(refusal, mark, layout, line):
    assert f"line {line}, column 1: {mark!r}" in refusal(layout.format(mark))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5\n#NV\n2,5\n", "line 2, column 1: '#NV'"),
        ("1,#INF;1,#INF\n2,5;3\n", "line 1, column 1: '1,#INF'"),
        ("1;2\n#NOM ?;3\n", "line 2, column 1: '#NOM ?'"),
        ("1,2,3\n#SPILL!,,\n4,5,6\n", "line 2, column 1: '#SPILL!'"),
        ("************\n 1.000 2.000\n", "line 1, column 1: '************'"),
        ("x y\n************\n 1.000 2.000\n", "line 2, column 1: '************'"),
        ("a **** ****\nb 1.0 2.0\n", "line 1, column 2: '****'"),
        ("A = 1 2\n3 4\n", "line 1, column 1: 'A'"),
        ("row1 1 2 3\n4 5 6\n", "line 1, column 1: 'row1'"),
        ("1 2 the first row\n3 4\n", "line 1, column 3: 'the'"),
        ("ERR ERR 3\n4 5 6\n", "line 1, column 1: 'ERR'"),
        ("low high 1.5\n4 5 6\n", "line 1, column 1: 'low'"),
        ("x,y,z\nlow,high,3\n4,5,6\n", "line 2, column 1: 'low'"),
        ("name,x,y\na,about 1,-2\nb,4,5\n", "line 2, column 2: 'about 1'"),
        ("Rio de Janeiro 1 2\nLima 3 4\n", "line 1, column 2: 'de'"),
        ("x,y,note\n1,2,ok\n3,4,5\n", "if this column holds text, delete it"),
        ("1.5 kg\n2.5\n3.5\n", "line 1, column 2: 'kg'"),
    ],
)
def test_a_line_that_may_be_a_row_is_not_dropped(refusal, text, expected):
    assert expected in refusal(text)


@pytest.mark.parametrize(
    "factor", ["1.0e+03 *", "1.0000e-04  *", "1.0D+03 *", "10^3 *", "Common scale factor is 1000"]
)
@pytest.mark.parametrize(
    "rows", ["  1.2000\n  0.0070\n", "  1.2000  0.0340\n", "  1.2  0.034  0.5\n  0.007  2.5  0.01\n"]
)
def test_a_display_with_a_scale_factor_is_refused(refusal, factor, rows):
    message = refusal(f"A =\n\n   {factor}\n\n{rows}")
    assert f"line 3: {factor!r} is a scale factor" in message and "save(" in message


@pytest.mark.parametrize(
    "above",
    [
        *["#DATA", "#ROWS 2", "#X Y Z", "#A,B,C", "#Note!", "#7 8 9", "# 7 8 9", "#TODO: check 2", "% 7 8 9"],
        *["########\n# Weights\n########", "### Layer 3", "#!/usr/bin/env gnuplot", "#I/O test"],
        *[
            "A =",
            "2×3 single matrix",
            "Layer 3 weights",
            "Size: 512",
            "tolerance = 1e-3 (relative)",
            "C = A * B",
        ],
        *["*** Results ***", "* Results", "*******\nResults\n*******", "x y z\n= = ="],
    ],
)
@pytest.mark.parametrize("separator", " ,")
def test_titles_and_comments_are_skipped(read, above, separator):
    rows = "1.5 2 3\n4 5 6\n".replace(" ", separator)
    assert read(f"{above}\n{rows}").values.tolist() == [[1.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Size 2 2\n1.5 2\n3 4\n", [[1.5, 2], [3, 4]]),
        ("Matrix 2 x 2\n1.5 2\n3 4\n", [[1.5, 2], [3, 4]]),
        ("Weights at rate 0.5\n1 2 3 4\n", [[1, 2, 3, 4]]),
        ("alpha = 0.5\n1 2 3\n", [[1, 2, 3]]),
        ("Monday, December 26, 2022\nx,y,z\n1,2,3\n", [[1, 2, 3]]),
        ("#####\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("Run 7\n1.5\n2.5\n", [[1.5], [2.5]]),
        ("#" * 40 + "\n#x\n1.5\n2.5\n", [[1.5], [2.5]]),
    ],
)
def test_a_title_may_be_shaped_like_a_row(read, text, values):
    assert read(text).values.tolist() == values
