"""The archive's README, with the headings of the artifact appendix that conferences ask for."""

import math
import shlex
from pathlib import Path

import jinja2
import msgspec

from gemmlab.artifact.container import TOP, Layout
from gemmlab.measure.notes import VARIABLE
from gemmlab.model.paper import Selection
from gemmlab.paper.numbers import evaluate
from gemmlab.records.store import Run
from gemmlab.report import markup
from gemmlab.report.methods import describe, methods
from gemmlab.report.wording import counted, listing, one_line
from gemmlab.study.config.model import Config
from gemmlab.system.paths import LOCAL_CONFIG
from gemmlab.toolchains.cache import ABSENT


def readme(config: Config, runs: list[Run], layout: Layout, has_rules: bool) -> str:
    paper, own = config.paper, runs[0]
    folder = f"{layout.project}/results/{own.manifest.machine}"
    made = {f"{name}.{config.figures.formats[0]}": plot for name, plot in paper.plots.items()}
    tables = {f"{name}.tex": table for name, table in paper.tables.items()}
    outputs = [[name, _recipe(each)] for name, each in [*made.items(), *tables.items()]]
    numbers = [
        [each.name, each.bounds or "none", each.text, _recipe(each.number)] for each in evaluate(paper, runs)
    ]
    variables = {
        key.removeprefix(VARIABLE)
        for record in own.records
        for key, state in record.dependencies.items()
        if key.startswith(VARIABLE) and state != ABSENT
    }
    python = next(
        each.machine.versions["python"] for each in own.records if "python" in each.machine.versions
    )
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"text": lambda text: markup.as_markdown(one_line(text)), "quoted": shlex.quote}
    return environment.from_string(Path(__file__).with_name("readme.jinja").read_text()).render(
        top=TOP,
        layout=layout,
        folder=folder,
        machine=own.manifest.machine,
        machines=[(run.manifest.machine, describe(run)) for run in runs],
        experiments=listing(each.name for each in own.manifest.experiments),
        kernels=listing(record.kernel.name for record in own.records),
        claims=counted(sum(number.is_claim for number in paper.numbers.values()), "claim"),
        needs_gpu=bool(own.gpu),
        threads=max(
            row.threads or each.settings.threads for each in own.records for row in each.measurements
        ),
        python=".".join(python.split(".")[:2]),
        variables=listing(sorted(variables)),
        minutes=counted(minutes(own), "minute"),
        numbers=numbers,
        outputs=outputs,
        has_rules=has_rules,
        configfile=""
        if layout.config == str(LOCAL_CONFIG)
        else f" --configfile {shlex.quote(layout.config)}",
        methods=methods(own).split("\n\n"),
    )


def minutes(run: Run) -> int:
    """For the jobs one after another. The dates of records cannot tell, as some were kept, or made side by side.

    The terms are a process for each job, and for each row its checks, its matrices and its timed calls.
    """
    rows = [row for record in run.records for row in record.measurements if row.samples]
    return math.ceil(
        (3 * len(run.records) + sum(0.5 + 2e-9 * row.bytes + 2 * sum(row.samples) for row in rows)) / 60
    )


def _recipe(selection: Selection) -> str:
    """The keys of the config that say which rows it shows, and what of them."""
    fields = msgspec.structs.asdict(selection)
    keys = ("experiment", "where", "x", "y", "hue", "col", "row", "rows", "columns", "value", "reduce")
    texts = {
        key: value if isinstance(value, str) else listing(value) for key in keys if (value := fields.get(key))
    }
    return "; ".join(f"{key}: {text}" for key, text in texts.items())
