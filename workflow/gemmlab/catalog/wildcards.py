"""The kernels that an entry of the config's `kernels` stands for: one, or one for each match of its wildcards."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gemmlab.errors import UserError

_WILDCARD = re.compile(r"\{(\w+)\}")


def expand(name: str, fields: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each kernel's name and fields, with the wildcards filled in."""
    source = os.path.normpath(os.path.expanduser(fields["source"]))  # noqa: PTH111  # Path's raises on `~unknown`
    wildcards = set(_WILDCARD.findall(source))
    if wildcards != set(_WILDCARD.findall(name)) or ("*" in source and not Path(source).exists()):
        raise UserError(
            "its name and its `source` must have the same wildcards, as in "
            '`"{student}": {source: "submissions/{student}/matmul.c"}`.'
        )
    if not wildcards:
        yield name, fields | {"source": source}
        return
    # Only as far as the wildcards go: a folder that lacks the file is a kernel too, whose rows say so.
    starts = (*map(str, reversed(Path(source).parents)), source)
    start = next(each for each in starts if set(_WILDCARD.findall(each)) == wildcards)
    texts, names = _WILDCARD.split(start)[::2], _WILDCARD.findall(start)
    pattern = re.compile("([^/]+)".join(map(re.escape, texts)))
    for path in sorted(glob.glob("*".join(map(glob.escape, texts)))):  # noqa: PTH207  # it may be absolute
        if (found := pattern.fullmatch(path)) and (start == source or Path(path).is_dir()):
            values = dict(zip(names, found.groups(), strict=True))
            if _fill(start, values) == path:  # a wildcard that stands twice has one value
                yield _fill(name, values), _fill(fields | {"source": source}, values)


def _fill(value: Any, values: dict[str, str]) -> Any:
    """Other braces stay, as a `call` has its own."""
    if isinstance(value, dict):
        return {key: _fill(each, values) for key, each in value.items()}
    if isinstance(value, list):
        return [_fill(each, values) for each in value]
    return (
        _WILDCARD.sub(lambda found: values.get(found[1], found[0]), value)
        if isinstance(value, str)
        else value
    )
