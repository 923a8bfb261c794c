from pathlib import Path

from gemmlab.cli.local_config import local_snakefile, uses_gemmlab
from gemmlab.errors import UserError
from gemmlab.system.paths import ROOT

TEMPLATES = Path(__file__).with_name("templates")


def init() -> None:
    """Write a Snakefile, a small config and a kernel in C, CUDA and Python here. Files that exist are kept."""
    templates = {path.relative_to(TEMPLATES): path for path in TEMPLATES.glob("*/*") if path.is_file()}
    snakefile = local_snakefile()
    templates[snakefile or Path("Snakefile")] = TEMPLATES / "Snakefile"
    if not snakefile or uses_gemmlab(snakefile):  # another workflow's options stay as they are
        templates |= {path.relative_to(ROOT): path for path in ROOT.glob("profiles/*/config.yaml")}
    for target, template in sorted(templates.items()):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                print(f"kept   {target}, which exists")
                continue
            with target.open("xb") as file:
                file.write(template.read_bytes())
        except OSError as error:
            raise UserError(f"Cannot write {target}: {error.filename}: {error.strerror}.") from None
        print(f"wrote  {target}")
    print("\nTry:   gemmlab bench cpu_numpy my_kernels/my_loops.c --shape 512\nThen:  gemmlab run")
