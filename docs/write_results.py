"""Write what results.yaml asks for into the pages, between marks such as `<!--=Name-->` and `<!--/-->`.

Run it from the repository's root. Given a folder, it writes the pages there and leaves the originals alone.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PAGES = (Path("README.md"), Path("docs/performance.md"), Path("docs/observing.md"))
IMAGES = Path("docs/images")
MARKED = re.compile(r"(<!--=(\w+)-->).*?(<!--/-->)", re.DOTALL)


def write(target: Path, scratch: Path) -> None:
    run = "results/published/h100-counters"  # results.yaml names the others
    report = ["report", run, "--configfile", "docs/results.yaml", "--output", str(scratch)]
    subprocess.run([sys.executable, "-m", "gemmlab", *report], check=True, stdout=subprocess.DEVNULL)
    paper = scratch / "paper"
    texts = dict(re.findall(r"\\newcommand{\\(\w+)}{(.*?)}%", (paper / "numbers.tex").read_text()))
    texts |= {table.stem: f"\n\n{table.read_text()}\n" for table in paper.glob("*.md")}

    (target / IMAGES).mkdir(parents=True, exist_ok=True)
    for image in paper.glob("*.png"):
        for file in (image, image.with_suffix(".csv")):
            shutil.copyfile(file, target / IMAGES / file.name)
    for page in PAGES:
        (target / page).write_text(
            MARKED.sub(lambda mark: mark[1] + texts[mark[2]] + mark[3], page.read_text())
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(*sys.argv[1:]), Path(folder))
