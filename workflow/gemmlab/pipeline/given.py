"""The config that a Snakefile was given: by files, by `--config`, or by the Snakefile that uses it."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from snakemake.utils import update_config

from gemmlab.errors import located
from gemmlab.study.config.files import FILES_VARIABLE, SECTION, section_of
from gemmlab.study.config.schema import validate
from gemmlab.study.config.settings import Settings
from gemmlab.system.paths import local_configs

# Taken out, so that a workflow which one of the jobs starts does not inherit them.
_FROM_GEMMLAB_RUN = list(map(Path, os.environ.pop(FILES_VARIABLE, "").splitlines()))


class Given(NamedTuple):
    files: list[Path]
    overrides: dict[str, Any]
    computed: dict[str, Any]


def given(config: dict[str, Any], options: Namespace) -> Given:
    """Snakemake makes 8 of `010` and drops a key that is there twice, so files are read again where they tell all."""
    contents = {path: _as_snakemake_reads(path) for path in (*options.in_snakefile, *options.configfile)}
    merged: dict[str, Any] = {}
    for layer in (*contents.values(), options.config):
        update_config(merged, layer)

    keys = Settings.__struct_fields__
    has_section = any(SECTION in content for content in contents.values())
    files: list[Path] = []
    users_keys: set[str] = set()
    for path, content in contents.items():
        is_the_users = has_section and not content.keys() & {SECTION, *keys}
        if is_the_users or SECTION in content:
            users_keys |= content.keys()
        if not is_the_users:
            files.append(path)
    overrides = {key: value for key, value in options.config.items() if key not in {SECTION, *users_keys}}
    with located(f"--config {SECTION}"):
        overrides |= validate(options.config.get(SECTION) or {})

    if not config or section_of(config) == section_of(merged):
        return Given([*files, *_FROM_GEMMLAB_RUN] or local_configs(), overrides, {})
    computed = json.loads(json.dumps(section_of(config), default=str))  # without tuples and paths
    overrides = {key: value for key, value in overrides.items() if key in keys}
    return Given([] if "experiments" in computed else local_configs(), overrides, computed)


def _as_snakemake_reads(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError:  # JSON with tabs, which then counts as computed
        return {}
