"""This very gemmlab as a wheel, since no index has it, and the exact versions of the packages around it."""

import base64
import hashlib
import importlib.metadata
import io
import subprocess
import tomllib
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import gemmlab
from gemmlab.errors import UserError
from gemmlab.records.store import Run
from gemmlab.system.paths import PACKAGE, ROOT, code_hash

WHEEL = f"gemmlab-{gemmlab.__version__}-py3-none-any.whl"


def own_code() -> str:
    return code_hash(".", without=("shipped",))


def installed(name: str) -> importlib.metadata.Distribution | None:
    return next(iter(importlib.metadata.distributions(name=name)), None)


def wheel_files(used: Collection[Path]) -> dict[str, bytes]:
    """A checkout's `kernels/` and `config/` may hold files of its user's, of which only the `used` count."""
    if not (package := installed("gemmlab")):
        raise UserError("gemmlab is not installed in this Python. Install it with pip, and try again.")
    places, strays = {PACKAGE: "gemmlab"}, set()
    if not ROOT.is_relative_to(PACKAGE):
        build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"][
            "wheel"
        ]
        places |= {ROOT / source: target for source, target in build["force-include"].items()}
        strays = _untracked(build["force-include"]) - set(used)
    files = {
        str(target / path.relative_to(source)): path.read_bytes()
        for source, target in places.items()
        for path in (source, *sorted(source.rglob("*")))
        if path.is_file() and path not in strays
        if not any(part.startswith((".", "__pycache__")) for part in path.relative_to(source).parts)
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"gemmlab-{gemmlab.__version__}.dist-info/{name}"] = (package.read_text(name) or "").encode()
    return files


def _untracked(folders: Collection[str]) -> set[Path]:
    if not (ROOT / ".git").exists():
        return set()
    command = ["git", "ls-files", "--others", "-z", "--", *folders]
    try:
        names = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, text=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(
            f"Only git can tell gemmlab's files in {ROOT} from yours, and it failed: {error}"
        ) from None
    return {ROOT / name for name in names.split("\0")}


def wheel(files: dict[str, bytes]) -> bytes:
    record = f"gemmlab-{gemmlab.__version__}.dist-info/RECORD"
    lines = [
        f'"{name}",sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")},{len(data)}'
        for name, data in sorted(files.items())
    ]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in [*sorted(files.items()), (record, "\n".join([*lines, f"{record},,\n"]).encode())]:
            archive.writestr(zipfile.ZipInfo(name), data)  # of 1980
    return content.getvalue()


def requirements(runs: list[Run]) -> str:
    """What gemmlab and the kernels need, and nothing else that is installed here."""
    records = [
        each for run in runs for each in run.records if any(row.status == "ok" for row in each.measurements)
    ]
    versions = {
        name: version for record in reversed(records) for name, version in record.machine.versions.items()
    }
    extras = ",".join(_extras(versions, {record.kernel.runtime for record in records}))
    extras = f"[{extras}]" if extras else ""
    # Most of these names are not packages', and an index may have a stranger's package under any of them.
    waiting = [Requirement(f"gemmlab{extras}"), *(Requirement(name) for name in versions if installed(name))]
    pins: dict[str, str] = {}
    seen = set()
    for wanted in waiting:
        name = canonicalize_name(wanted.name)
        if (key := (name, *sorted(wanted.extras))) in seen or not (package := installed(name)):
            continue
        if not wanted.specifier.contains(package.version, prereleases=True):
            continue  # such as CUDA 12's libraries here, for a run that had CUDA 13's
        seen.add(key)
        pin = f"{name}=={package.version}"
        is_on_index = not package.read_text("direct_url.json") or package.read_text("INSTALLER") == "conda"
        pins[name] = pin if is_on_index else f"# {pin} was not installed from an index"
        waiting += [
            each
            for each in map(Requirement, package.requires or ())
            if not each.marker
            or any(each.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras))
        ]
    if "cuda" in extras and "cupy" in versions:  # the GPU may have been another machine's
        cupy = f"cupy-cuda{versions['nvrtc'].partition('.')[0]}x"
        pins.setdefault(cupy, f"{cupy}=={versions['cupy']}")
        pins.setdefault("cuda-toolkit", f"cuda-toolkit=={versions['nvrtc']}.*")
    return "\n".join([f"./{WHEEL}{extras}", *(pins[name] for name in sorted(pins) if name != "gemmlab"), ""])


def _extras(versions: dict[str, str], runtimes: set[str]) -> Iterator[str]:
    cuda = versions.get("nvrtc", "").partition(".")[0]
    if cuda in ("12", "13"):
        yield f"cuda{cuda}"
    if cuda == "13" and "nvcc" in versions:
        yield "nvcc"
    if "opencl" in runtimes:
        yield "opencl"
