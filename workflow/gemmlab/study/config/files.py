"""Read config files, and lay them over the defaults."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from gemmlab.errors import UserError, located, suggest
from gemmlab.storage.text import decoded
from gemmlab.study.config.schema import validate
from gemmlab.system.paths import ROOT

DEFAULTS = ROOT / "config" / "config.yaml"
PRESETS = {path.stem: path for path in sorted((ROOT / "config" / "presets").glob("*.yaml"))}
# How `gemmlab run` names its files to the Snakefile. Given --configfile, Snakemake would read them in its own way.
FILES_VARIABLE = "GEMMLAB_CONFIGFILES"
SECTION = "gemmlab"  # the key that holds our config, in one that also has keys for the user's own rules
LARGEST_FILE = 2**20
DEEPEST = 32  # the schema's deepest value is on level 6
_NOT_UTF8 = "a letter is in another encoding. Save the file as UTF-8"
_TOO_DEEP = f"a config may be nested {DEEPEST} levels deep at most"
_TOO_LARGE = f"with its anchors written out, a config may be {LARGEST_FILE // 2**20} MiB at most"


class _Loader(yaml.SafeLoader):
    """Leaves values as text, where PyYAML would make 8 of `010`, False of `no` and 1.1 of `1.10`."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases let a few lines stand for billions of values, so they are measured first."""
        size, waiting = 0, [(node, 1)]
        while waiting:
            inner, depth = waiting.pop()
            size += max(1, len(inner.value))
            if size > LARGEST_FILE:
                raise yaml.MarkedYAMLError(problem=_TOO_LARGE)
            if depth > DEEPEST:
                raise yaml.MarkedYAMLError(problem=_TOO_DEEP, problem_mark=inner.start_mark)
            if isinstance(inner, yaml.ScalarNode) and "\ufffd" in inner.value:
                raise yaml.MarkedYAMLError(problem=_NOT_UTF8, problem_mark=inner.start_mark)
            if isinstance(inner, yaml.MappingNode):
                waiting += [(part, depth + 1) for pair in inner.value for part in pair]
            elif isinstance(inner, yaml.SequenceNode):
                waiting += [(item, depth + 1) for item in inner.value]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML lets the last of two equal keys win, which would silently drop an experiment."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_file(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UserError(f"{path}: a config may be {LARGEST_FILE // 2**20} MiB at most.")
        text = decoded(path.read_bytes())
        content = yaml.load(text, _Loader)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except RecursionError:  # in PyYAML's parser, before the depth can be measured
        raise UserError(f"{path}: {_TOO_DEEP}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if error.context_mark and "flow" in str(error.context):
            line += f" (in the brackets opened on line {error.context_mark.line + 1})"
        hint = " Use spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        hint += " Remove the ``` lines." if "'`'" in str(error.problem) and "```" in text else ""
        hint += " Put a pattern that starts with * in quotes." if "alias" in str(error) else ""
        hint += ' Put a name with a wildcard in quotes: "{name}".' if "unhashable" in str(error) else ""
        hint += " Put the whole value in quotes." if _needs_quotes(error, text) else ""
        hint += " The file has non-breaking spaces: retype them." if "\xa0" in text else ""
        raise UserError(f"{path}{line}: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}. Save it as UTF-8.") from None
    with located(str(path)):
        return validate(section_of(content))


def section_of(content: Any) -> Any:
    return (content.get(SECTION, content) if isinstance(content, dict) else content) or {}


def read_value(text: str) -> Any:
    """What an option holds, where it is written between braces or brackets as in a file."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return yaml.load(re.sub(r"[:=]\s*", ": ", text), _Loader)
    except (yaml.YAMLError, RecursionError):
        raise UserError(
            f"cannot read {text}. Write it in quotes, like '{{m: [1, 16], n: 64, k: 64}}'."
        ) from None


def _needs_quotes(error: yaml.MarkedYAMLError, text: str) -> bool:
    """Code, wildcards and versions are full of what YAML takes for its own."""
    lines = text.split("\n")[error.problem_mark.line :] if error.problem_mark else []
    return bool(lines and re.match(r"""\s*\w+: +(>=|\{\w+\}\S|".*" *[^\s#]|[^{\["'].* : )""", lines[0]))


def layered(files: Iterable[Path], overrides: Mapping[str, Any], computed: object = None) -> dict[str, Any]:
    """The defaults, the files, what a Snakefile has `computed`, the preset, and then `--config`.

    A later `experiments` replaces an earlier.
    """
    layers = [read_file(path) for path in (DEFAULTS, *files)]
    with located("The Snakefile's config"):
        layers.append(validate(computed or {}))
    with located("--config"):
        last = validate(dict(overrides))
    if preset := _merged([*layers, last]).get("preset"):
        if preset.lower() not in PRESETS:
            raise UserError(f"preset: unknown preset '{preset}'. {suggest(preset, PRESETS)}")
        layers.append(read_file(PRESETS[preset.lower()]))
    return _merged([*layers, last])


def _merged(layers: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            merged[key] = merged.get(key, {}) | value if key in ("figures", "cluster", "kernels") else value
    return merged
