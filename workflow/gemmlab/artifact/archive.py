"""Gather what an evaluator needs, and pack it."""

import re
from pathlib import Path
from posixpath import normpath, relpath
from typing import Any

from gemmlab.artifact import container, privacy, rules, software
from gemmlab.artifact.own_files import OwnFiles, first_few
from gemmlab.artifact.portable import config_file, is_of_gemmlab, portable
from gemmlab.artifact.readme import readme
from gemmlab.artifact.study import finished_runs
from gemmlab.records.store import Run
from gemmlab.storage import file_stem, ledger
from gemmlab.study.config.files import layered
from gemmlab.study.config.model import resolve
from gemmlab.system.paths import LOCAL_CONFIG, ROOT, local_configs

_PROFILE = Path("profiles/default/config.yaml")


def archive(
    output: Path, snakefile: Path | None, configfiles: list[Path], overrides: dict[str, Any]
) -> tuple[dict[str, int], list[str]]:
    """Returns the size of each file in the archive, and what else its author should know."""
    ledger.check([output])
    named = rules.named_in(snakefile)
    ours = list(filter(is_of_gemmlab, named["configfile"]))
    configfiles = [*ours, *configfiles] or named["configfile"] or local_configs()
    config = resolve(layered(configfiles, overrides))
    runs, files = finished_runs(config), OwnFiles()
    settings = portable(config, runs, files)
    for path in [
        *rules.needed_by(named, config.results),
        *rules.matching(config.paper.sources, config.results),
    ]:
        if path.resolve() != output.resolve():
            files.put(normpath(path), path)
    if snakefile and _PROFILE.is_file():
        submits = re.search(rb"executor|account", _PROFILE.read_bytes())
        files.contents[str(_PROFILE)] = ROOT / _PROFILE if submits else _PROFILE
    if empty := first_few([place for place, content in files.contents.items() if content == b""]):
        files.notes.append(f"Only looked at, and so packed empty unless `paper.sources` names it: {empty}.")

    # The project lies deep enough for the files beside it, under no name of the user's.
    depth = max((Path(place).parts.count("..") for place in files.contents), default=0)
    project, folders = "/".join(["study"] * (depth + 1)), _folders_of(runs)
    if "runs" in settings.get("paper", {}):
        settings["paper"]["runs"] = [relpath(f"/{folder}", f"/{project}") for folder in folders[1:]]
    places = [place for place in map(relpath, configfiles) if place in files.contents or ".." not in place]
    places = places or [str(LOCAL_CONFIG)]
    files.contents |= dict.fromkeys(places, config_file(settings, configfiles))

    contents = {normpath(f"{project}/{place}"): content for place, content in files.contents.items()}
    for folder, run in zip(folders, runs, strict=True):
        contents |= {f"{folder}/{name}": content for name, content in privacy.run_files(run).items()}
    needed = [normpath(f"{project}/{place}") for place in sorted(files.folders)]
    layout = container.Layout(project, places[-1], folders, needed, software.own_code())
    contents["requirements.txt"] = software.requirements(runs).encode()
    contents["README.md"] = readme(config, runs, layout, bool(snakefile)).encode()
    shipped = software.wheel_files(files.shipped)
    contents[software.WHEEL] = software.wheel(shipped)
    container.check_size(map(container.size_of, contents.values()))
    privacy.refuse_account(shipped | contents, config.settings.cluster.account)
    privacy.refuse_paths({name: contents[name] for name in contents if name != software.WHEEL}, files.origins)
    container.pack(output, layout, contents)
    return {name: container.size_of(contents[name]) for name in sorted(contents)}, files.notes


def _folders_of(runs: list[Run]) -> list[str]:
    names = [f"published/{file_stem(run.manifest.machine)}" for run in runs]
    return [f"{name}-{place + 1}" if name in names[:place] else name for place, name in enumerate(names)]
