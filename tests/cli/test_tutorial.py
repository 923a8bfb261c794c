"""Do what docs/tutorial.md and docs/paper.md say, in an empty folder, and expect what they show."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from pypdf import PdfReader

from gemmlab.system.paths import ROOT

BLOCK = re.compile(r"(?P<prose>.*?)^```(?P<kind>\w+)\n(?P<text>.*?)^```$", re.S | re.M)
MEASURED = re.compile(r"\S*\d[.,]\d\S*|[µm]?s|\d{3,}\.?×?")  # times, rates and ratios


def follow(page, folder, with_gpu):
    """Gives each block of output that the page shows, with what was really printed."""
    printed = ""
    for block in BLOCK.finditer(page):
        kind, text = block["kind"], block["text"]
        if kind == "text":
            yield text, printed
        elif kind == "sh":
            if with_gpu or "needs a GPU" not in text:
                printed = "".join(run(line, folder) for line in text.splitlines())
        else:
            path = folder / re.findall(r"(?:Save\s+this\s+as|lines\s+of)\s+`(.+?)`", block["prose"])[-1]
            path.write_text(patched(path.read_text(), text) if kind == "diff" else text)


def run(line, folder):
    words = shlex.split(line, comments=True)
    command = [sys.executable, "-m", *words] if words[0] in ("gemmlab", "snakemake") else words
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == ("exits with 1" in line), f"{line}\n{done.stdout}"
    return done.stdout


def patched(text, diff):
    for old, new in re.findall(r"^-(.*)\n\+(.*)$", diff, re.M):
        assert old in text
        text = text.replace(old, new)
    return text


def fixed_words(line):
    return [word for word in line.split() if not MEASURED.fullmatch(word)]


@pytest.mark.thorough  # its commands have tests of their own
def test_the_tutorial_works_as_written(tmp_path, host):
    folder = tmp_path / "my project"
    folder.mkdir()
    outputs = list(follow((ROOT / "docs/tutorial.md").read_text(), folder, with_gpu=bool(host.gpu)))
    assert len(outputs) == 5
    for shown, printed in outputs:
        for line in filter(None, shown.splitlines()):
            words = fixed_words(line.removesuffix("..."))
            assert any(fixed_words(real)[: len(words)] == words for real in printed.splitlines()), printed
    assert "my_blocks" in (folder / "results/desk/report.html").read_text()
    assert list((folder / "results/desk/figures").glob("depths*.pdf"))


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_way_to_a_pdf_works_as_written(tmp_path):
    section = re.search(r"^## From an empty folder.*?^## ", (ROOT / "docs/paper.md").read_text(), re.S | re.M)
    list(follow(section[0], tmp_path, with_gpu=False))
    (page,) = PdfReader(tmp_path / "paper.pdf").pages
    text = page.extract_text()
    assert re.search(r"Ours is [\d.]+ times", text) and (text.count("desk"), text.count("laptop")) == (2, 2)
