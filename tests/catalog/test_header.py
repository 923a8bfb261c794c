import re

import pytest

from gemmlab.catalog import Catalog, Header, read_kernel
from gemmlab.errors import UserError
from gemmlab.system.paths import ROOT

MATMUL = 'operation = "matmul"'
CUDA = """// Summary.
//
// Why.
//
// /// kernel
// operation = "matmul"
// dtypes = ["float32", "int32"]
// params = {TILE = 32}
// block = ["TILE", 8]
// ///
"""


def write(path, *lines, body=""):
    mark = "#" if path.suffix == ".py" else "//"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{mark} {line}\n" for line in ("/// kernel", *lines, "///")) + body)
    return path


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("//\n// ///", "\n\t// ///").replace("// ///", "/////"),
        lambda text: text.replace(" = ", "\xa0=\xa0"),
        lambda text: text.replace("operation", "Operation").replace("matmul", "MatMul"),
        lambda text: text.replace('"float32", "int32"', '"float",\n//   "int",'),
    ],
)
@pytest.mark.parametrize("name", ["k.cu", "K.CU"])
def test_harmless_variations_read_alike(tmp_path, vary, name):
    (path := tmp_path / name).write_bytes(vary(CUDA).encode())
    kernel = read_kernel(path)
    assert kernel.header == Header("matmul", ("float32", "int32"), {"TILE": 32}, ("TILE", 8))
    assert (kernel.explanation, kernel.device) == ("Summary.\n\nWhy.", "gpu")
    assert kernel.sizes("tile", {"TILE": 4}) == (4, 8)


@pytest.mark.parametrize(
    ("suffix", "lines", "message"),
    [
        (".c", [], 'lacks `operation`. Add a line like `// operation = "matmul"`'),
        (".cu", [MATMUL], "lacks `block`"),
        (".py", [MATMUL], 'Add a line like `# device = "cpu"`'),
        (".c", ["operation = matmul"], "not valid TOML: Invalid value (at line 2"),
        (".c", ['operation = "matmull"'], "Did you mean 'matmul'?"),
        (".c", [MATMUL, 'dtype = "int32"'], "unknown header key 'dtype'. Did you mean 'dtypes'?"),
        (".c", [MATMUL, 'dtypes = ["flaot64"]'], "Did you mean 'float64'?"),
        (".c", [MATMUL, "dtypes = []"], "`dtypes` cannot be []"),
        (".c", [MATMUL, "params = {FAST = true}"], "Write it like `// params = {TILE = 32}`"),
        (".c", [MATMUL, "params = {n = 4}"], "'n' cannot be the name of a param"),
        (".c", [MATMUL, "multiple_of = [4, 4]"], "a number for each of m, n, k"),
        (".c", [MATMUL, 'device = "gpu"'], "runs on the CPU alone"),
        (".cu", [MATMUL, "block = 256"], "`block` cannot be 256. Write it like `// block = [32, 8]`"),
        (".cu", [MATMUL, "block = [0, 1]"], "`block` cannot be [0, 1]"),
        (".cu", [MATMUL, 'block = ["TILES", 1]', "params = {TILE = 8}"], "Did you mean 'TILE'?"),
        (".cu", [MATMUL, 'block = ["TILE", 1]', "params = {TILE = 0}"], "TILE is 0"),
        (".cu", [MATMUL, "block = [1, 1]", 'compute_capability = "9.0"'], '">=8.0"'),
        (".py", [MATMUL, 'device = "cuda"'], "`device` cannot be 'cuda'. Choose from: cpu, gpu."),
    ],
)
def test_a_bad_header_names_the_file_and_the_fix(tmp_path, suffix, lines, message):
    path = write(tmp_path / f"k{suffix}", *lines)
    with pytest.raises(UserError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        read_kernel(path)


@pytest.mark.parametrize("key", Header.__struct_fields__)
def test_every_key_is_documented_and_refuses_nonsense(tmp_path, key):
    assert f"| `{key}` |" in (ROOT / "kernels" / "README.md").read_text()
    lines = {"operation": MATMUL, key: f"{key} = [[1.5]]"}
    with pytest.raises(UserError, match=f"`{key}` cannot be"):
        read_kernel(write(tmp_path / "k.c", *lines.values()))


@pytest.mark.parametrize("suffix", [".c", ".cu", ".py"])
def test_the_header_offered_for_a_file_without_one_works(tmp_path, suffix):
    (path := tmp_path / f"k{suffix}").touch()
    with pytest.raises(UserError, match="no kernel header") as refusal:
        read_kernel(path)
    path.write_text(str(refusal.value).partition("\n")[2])
    assert read_kernel(path).header.operation == "matmul"


@pytest.mark.parametrize(
    ("content", "message"),
    [(CUDA.removesuffix("// ///\n").encode(), "line 5 does not end"), (CUDA.encode("utf-16-le"), "as UTF-8")],
)
def test_an_unreadable_header_says_why(tmp_path, content, message):
    (tmp_path / "k.cu").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_kernel(tmp_path / "k.cu")


def test_the_reading_order_has_every_shipped_kernel():
    linked = set(re.findall(r"\]\((\w+/.+?)\)", (ROOT / "kernels" / "README.md").read_text()))
    shipped = [kernel for kernels in Catalog().kernels.values() for kernel in kernels.values()]
    assert linked == {str(kernel.path.relative_to(ROOT / "kernels")) for kernel in shipped}


def test_helpers_and_hidden_files_are_not_kernels(tmp_path):
    write(tmp_path / "deep" / "mine.c", MATMUL)
    for name in ("_helper.py", "helper.h", ".#mine.c"):
        (tmp_path / name).touch()
    (tmp_path / "folder.c").mkdir()
    assert Catalog([tmp_path]).kernels["matmul"].keys() - Catalog().kernels["matmul"].keys() == {"mine"}


def test_a_name_may_be_used_once_per_operation(tmp_path):
    first = write(tmp_path / "one" / "mine.c", MATMUL)
    write(tmp_path / "two" / "mine.c", 'operation = "add"')
    catalog = Catalog([tmp_path, tmp_path / "one"])
    with pytest.raises(UserError, match=f"named 'mine', in {re.escape(str(first))}. Rename the file"):
        catalog.add(write(tmp_path / "mine.py", MATMUL, 'device = "cpu"'))


def test_a_copy_clashes_only_once_it_or_a_helper_differs(tmp_path):
    for folder in ("one", "two"):
        write(tmp_path / folder / "mine.c", MATMUL, body='#include "helper.h"')
        (tmp_path / folder / "helper.h").write_text("int x;")
    assert Catalog([tmp_path]).kernels["matmul"]["mine"].fault is None
    (tmp_path / "two" / "helper.h").write_text("int y;")
    with pytest.raises(UserError, match="Rename the file"):
        Catalog([tmp_path]).match("matmul", "mine")


def test_what_a_kernel_uses_must_be_there(tmp_path):
    (tmp_path / "near.h").touch()
    write(tmp_path / "bad.c", MATMUL, 'uses = "nearr.h"')
    with pytest.raises(UserError, match=r"`uses` names 'nearr.h'.*Did you mean 'near.h'"):
        Catalog([tmp_path]).match("matmul", "bad")
