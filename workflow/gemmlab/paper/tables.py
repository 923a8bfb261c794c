"""A table of any rows, columns and values."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd
from msgspec.structs import replace

from gemmlab.errors import UserError, under
from gemmlab.model import paper
from gemmlab.model.paper import Quantity, Reduction
from gemmlab.model.style import Style
from gemmlab.paper import labels
from gemmlab.paper.rows import column_of
from gemmlab.paper.selection import is_text, plain, select
from gemmlab.paper.values import Place, cells_of, valued
from gemmlab.report.marks import mark_notes
from gemmlab.report.markup import Table
from gemmlab.report.values import REDUCTIONS, Value, reduced
from gemmlab.report.wording import one_line, prose

_VALUE = "value"  # in `rows` or `columns`, it stands for the table's values


def tabulate(spec: paper.Table, table: pd.DataFrame, style: Style) -> Table:
    """Each of `rows` and `columns` is a key. A summary is one more level of the last of them."""
    down, across = list(spec.rows), list(spec.columns)
    if _VALUE not in down + across:
        (across if down else down).append(_VALUE)
    keys, depth = down + across, len(down)
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"{twice[0]} is named twice in `rows` and `columns`.")
    rows = pd.concat(_parts(spec, table, style), ignore_index=True)
    rows["name"] = labels.named(rows, style)["name"]  # only now is it known whether some include transfers
    with under("order"):
        labels.check_values(spec.order, rows, [key for key in keys if key != _VALUE], style)
    headings = rows["heading"].astype(pd.CategoricalDtype(rows["heading"].unique()))
    levels = [headings if key == _VALUE else labels.levels(rows, key, style, spec.order) for key in keys]
    cells = {place: value for place, _, value in cells_of(rows, levels, "`rows` or `columns`")}

    names = [list(level.cat.categories) for level in levels]
    titles = [
        [(key != _VALUE and labels.titled(key, name, rows, style)) or name for name in own]
        for key, own in zip(keys, names, strict=True)
    ]
    grid = {
        line + column: cells.get(line + column, Value())
        for line, column in itertools.product(*_split(cells, depth))
    }
    for axis, own in (("rows", down), ("columns", across)):
        if reductions := getattr(spec, f"summary_{axis}"):
            if not (over := [keys.index(key) for key in own if key != _VALUE]):
                raise UserError(f"there are no `{axis}` to sum up.", (f"summary_{axis}",))
            cells |= _summaries(grid, over[-1], len(names[over[-1]]), reductions)
            for texts in (names, titles):
                texts[over[-1]] += [REDUCTIONS[each][0] for each in reductions]
    cells = grid | cells

    lines, columns = _split(cells, depth)
    body = [
        [names[key][line[key]] * (line[: key + 1] != above[: key + 1]) for key in range(depth)]
        + [cells.get(line + column, Value(lack="")).written for column in columns]
        for above, line in itertools.pairwise([(), *lines])
    ]
    # A lone value is named once. Under one heading, only the first of the lowest has its key's name.
    is_lone = headings.nunique() == 1 and _VALUE in across and len(across) > 1
    shown = [key for key in range(len(across)) if not (is_lone and across[key] == _VALUE)]

    def heading(key: int, before: Place, column: Place) -> str:
        is_further = key == shown[-1] and before and before[:key] == column[:key]
        return str((names if is_further else titles)[depth + key][column[key]])

    pairs = list(itertools.pairwise([(), *columns]))
    *spans, header = [[heading(key, *pair) for pair in pairs] for key in shown] or [[""]]
    last, ratios = len(body) - len(spec.summary_rows) * (depth == 1), rows[rows["sign"] != ""]
    return Table(
        caption="",
        labels=depth,
        header=[labels.heading(key, rows, style) * (key != _VALUE) for key in down] + header,
        rows=body[:last],
        summary=body[last:],
        spans=[[""] * depth + span for span in spans],
        quantity=headings.iloc[0] if is_lone and ratios.empty else "",
        notes=prose(
            not ratios.empty and f"{labels.speedup_over(ratios, style)}.",
            spec.reduce and f"Each cell is the {REDUCTIONS[spec.reduce][0].lower()} of its results.",
            any(0 < each.have < each.of for each in cells.values())
            and "In parentheses: how many have a value.",
            labels.kernel_remarks(rows, keys),
            mark_notes(rows),
        ),
    )


def _parts(spec: paper.Table, table: pd.DataFrame, style: Style) -> Iterator[pd.DataFrame]:
    """The rows of each of its values, with their `heading`."""
    has_headings = isinstance(spec.value, dict)
    given = (
        spec.value if isinstance(spec.value, dict) else {name: Quantity(value=name) for name in spec.value}
    )
    named = {key: [name for name in getattr(spec, key) if name != _VALUE] for key in ("rows", "columns")}
    for title, own in given.items():
        selection = replace(own, experiment=own.experiment or spec.experiment, where=spec.where + own.where)
        with under(*("value", title) * has_headings):
            rows = labels.named(select(table, selection, named | {"value": [own.value]}), style)
            heading = one_line(title) if has_headings else labels.heading(title, rows, style)
            if is_text(texts := rows[column_of(own.value)]) and not (own.reduce or spec.reduce):
                # Text stands where a value would, as a status does.
                yield valued(rows, "flops", None).assign(
                    heading=heading, have=0, lack=texts.map(plain).map(one_line)
                )
            else:
                with under("value"):
                    yield valued(rows, own.value, own.reduce or spec.reduce).assign(heading=heading)


def _split(cells: dict[Place, Value], depth: int) -> tuple[list[Place], list[Place]]:
    """The lines and the columns that they lie in."""
    return sorted({place[:depth] for place in cells}), sorted({place[depth:] for place in cells})


def _summaries(
    grid: dict[Place, Value], over: int, first: int, reductions: Sequence[Reduction]
) -> dict[Place, Value]:
    """Further levels of the key at `over`, numbered from `first`. An empty cell counts as a value that is missing."""
    groups = defaultdict(list)
    for place, value in grid.items():
        groups[place[:over], place[over + 1 :]].append(value)
    return {
        (*outer, level, *inner): reduced(own, reduce)._replace(lack="–")
        for (outer, inner), own in groups.items()
        for level, reduce in enumerate(reductions, start=first)
    }
