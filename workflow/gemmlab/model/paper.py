"""The plots, tables and numbers that an author asks for: the config's `paper` section. docs/paper.md explains it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gemmlab.model.style import FileName, FilePath, Style, Text, Width

Reduction = Literal["geomean", "median", "min", "max", "sum"]
_Condition = Annotated[str, Meta(min_length=1, extra_json_schema={"format": "code"})]
_Scale = Literal["linear", "log"]
_SOME = Meta(min_length=1)


class Selection(Struct, frozen=True, kw_only=True):
    experiment: tuple[Text, ...] = ()  # none stands for all
    where: tuple[_Condition, ...] = ()
    reduce: Reduction | None = None


class Quantity(Selection, frozen=True, kw_only=True):
    value: Text


class Number(Quantity, frozen=True, kw_only=True):
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_claim(self) -> bool:
        return self.at_least is not None or self.at_most is not None


class Plot(Selection, frozen=True, kw_only=True):
    x: Text
    y: Text
    kind: Literal["line", "scatter", "bar", "heatmap"] = "line"
    hue: tuple[Text, ...] = ()
    style: tuple[Text, ...] = ()
    col: tuple[Text, ...] = ()
    row: tuple[Text, ...] = ()
    order: tuple[Text, ...] = ()
    palette: tuple[Text, ...] | dict[Text, Text] = ()
    xscale: _Scale | None = None
    yscale: _Scale | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    width: Width | None = None
    height: Annotated[float, Meta(ge=1, le=20)] | None = None


class Table(Selection, frozen=True, kw_only=True):
    value: Annotated[tuple[Text, ...], _SOME] | Annotated[dict[Text, Quantity], _SOME]
    rows: tuple[Text, ...] = ()
    columns: tuple[Text, ...] = ()
    order: tuple[Text, ...] = ()
    summary_rows: tuple[Reduction, ...] = ()
    summary_columns: tuple[Reduction, ...] = ()
    width: Width | None = None


class Paper(Struct, frozen=True):
    runs: tuple[FilePath, ...] = ()
    sources: tuple[FilePath, ...] = ()  # for the archive
    plots: dict[FileName, Plot] = {}
    tables: dict[FileName, Table] = {}
    numbers: dict[Text, Number] = {}

    def files(self, style: Style) -> list[str]:
        """The names of all that it makes in `paper/`."""
        return [
            *(f"{name}.{suffix}" for name in self.plots for suffix in (*style.formats, "csv")),
            *(f"{name}.{suffix}" for name in self.tables for suffix in ("tex", "md")),
            *(["numbers.tex", "numbers.json"] if self.numbers else []),
        ]
