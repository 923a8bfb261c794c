"""Unpack an archive, measure its study on this machine, and say whether its claims hold."""

import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Column, Table

from gemmlab.artifact import claims, container
from gemmlab.artifact.portable import config_file
from gemmlab.artifact.readme import minutes
from gemmlab.artifact.software import own_code
from gemmlab.errors import UserError
from gemmlab.records.store import MANIFEST, Run, load_run
from gemmlab.records.table import FAILED, as_csv, passed, results_table
from gemmlab.report.figures.canvas import render
from gemmlab.report.figures.theme import themed
from gemmlab.report.methods import describe
from gemmlab.report.wording import CAVEAT, DOUBT, SLOW, counted, listing, one_line
from gemmlab.storage import write_bytes
from gemmlab.study.config.files import layered, read_file
from gemmlab.study.config.model import paper_of, resolve
from gemmlab.study.config.schema import validate
from gemmlab.study.plan import survey_for
from gemmlab.system.paths import LOCAL_CONFIG, ROOT, SNAKEFILE

# In place of a setting that asks for what this machine lacks. Those kernels are then skipped, or run on what it has.
_IN_PLACE = {"devices": "auto", "opencl": None}
_LABEL = "reproduction"


def reproduce(path: Path, folder: Path) -> bool:
    """Whether every claim holds, and no kernel fails."""
    layout = container.unpack(path, folder)
    project, published = folder / layout.project, [load_run(folder / name) for name in layout.runs]
    configfile = project / layout.config
    given: dict[str, Any] = {"machine": "here"} | read_file(configfile) | {"results": "results"}
    print(
        f"Unpacked into {folder}. The archive's kernels are code, and now run with your rights and no sandbox.\n"
        f"It measures in {project}, which takes roughly {counted(minutes(published[0]), 'minute')} "
        "on hardware like the authors'.",
        flush=True,
    )
    paper = paper_of(given)
    with chdir(project):
        given |= _fitted(layered([], given), published[0])
    # The folder keeps the authors' name for their machine, which their rules and conditions may spell out.
    names = given.setdefault("figures", {}).setdefault("names", {})
    names[given["machine"]] = _LABEL
    write_bytes(configfile, config_file(given, [configfile]))
    measured = _measure(project, layout.config, given["machine"])

    pairs = claims.compare(paper, published, measured)
    if measured:
        _print_differences(published, measured, is_same_code=layout.code == own_code())
    if pairs:
        _show(pairs, folder)
    if measured and (paper.plots or paper.tables or paper.numbers):
        words = ["--configfile", layout.config] if layout.config != str(LOCAL_CONFIG) else []
        print("To build the paper from these times, which runs the archive's Snakefile too:")
        print(f"  cd {shlex.quote(str(project))} && {shlex.join(['gemmlab', 'run', *words])}")
    return _verdict(pairs, published[0], measured)


def _fitted(settings: dict[str, Any], published: Run) -> dict[str, Any]:
    """The settings to change, so that it runs here, and on as many threads as it did if there are that many."""
    changes: dict[str, Any] = {}
    while True:
        try:
            host = survey_for(resolve(validate(settings | changes | {"threads": None})))
            break
        except UserError as error:
            if (key := "".join(error.keys)) not in _IN_PLACE.keys() - changes.keys():
                raise
            print(f"`{key}` cannot stay as it is: {error.message}", flush=True)
            changes[key] = _IN_PLACE[key]
    threads = host.threads(_threads(published))
    is_usual = threads == (settings.get("threads") or host.threads(None))
    return changes if is_usual else changes | {"threads": threads}


def _threads(run: Run) -> int:
    """A skipped job on a cluster has the login node's."""
    ran = (each for each in run.records if any(row.status != "skipped" for row in each.measurements))
    return min(ran, key=lambda each: each.kernel.device != "cpu", default=run.records[0]).settings.threads


def _measure(project: Path, configfile: str, machine: str) -> Run | None:
    """By gemmlab's own rules alone, and afresh. The paper would judge claims by other machines' published times."""
    folder = project / "results" / machine
    (folder / MANIFEST).unlink(missing_ok=True)
    words = [f"--configfile={configfile}", "-s", SNAKEFILE, "--workflow-profile", ROOT / "profiles/default"]
    command = [sys.executable, "-P", "-m", "gemmlab", "run", *map(str, words), "--cores=all", "--forceall"]
    subprocess.run([*command, "--config", "paper={}"], cwd=project, check=False)
    return load_run(folder) if (folder / MANIFEST).exists() else None


def _print_differences(published: list[Run], measured: Run, is_same_code: bool) -> None:
    facts = [describe(run) | {"Threads": str(_threads(run))} for run in (*published, measured)]
    terms = dict.fromkeys(term for each in facts for term in each if term not in ("Measured", "Commit"))
    rows = [
        [term, *(each.get(term, "none") for each in facts)] for term in terms if not term.endswith(" roofs")
    ]
    names = [run.manifest.machine for run in published]
    print(f"\nThis machine takes the place of {one_line(listing(names))}.", end=" ")
    if rows := [row for row in rows if len(set(row[1:])) > 1]:
        print("It differs in:")
        _print_table(["", *names, "this machine"], rows)
    else:
        print("It has the same hardware and software.")
    if not is_same_code:
        print("This gemmlab is not the archive's. Its README.md says how to install that.")


def _show(pairs: list[claims.Pair], folder: Path) -> None:
    lines = []
    for old, new in pairs:
        verdict = new.verdict if old.number.is_claim or new.value is None else ""
        marks = "".join(mark for mark in (DOUBT, SLOW, CAVEAT) if mark in new.notes)
        measured = "–" if new.value is None else new.text + marks
        lines.append(
            [old.name, old.bounds, old.text, measured, ": ".join(filter(None, [verdict, new.reason]))]
        )
    print()
    _print_table(["number", "claim", "published", "measured", "verdict"], lines)
    for notes in dict.fromkeys(new.notes for _, new in pairs if new.notes):
        print(
            one_line(f"As measured, {listing(new.name for _, new in pairs if new.notes == notes)}: {notes}")
        )
    rows = [
        {"name": new.name, "at_least": new.number.at_least, "at_most": new.number.at_most}
        | {
            f"{when}{suffix}": getattr(each, field)
            for when, each in (("published", old), ("measured", new))
            for suffix, field in (("", "value"), ("_low", "low"), ("_high", "high"))
        }
        | {"verdict": new.verdict, "reason": new.reason}
        for old, new in pairs
    ]
    write_bytes(folder / "claims.csv", as_csv(pd.DataFrame(rows)))
    with themed(None):
        write_bytes(folder / "claims.pdf", render(claims.draw(pairs), "pdf"))
    print(f"Drawn in {folder / 'claims.pdf'}, with the values in claims.csv.")


def _verdict(pairs: list[claims.Pair], published: Run, measured: Run | None) -> bool:
    if not measured:
        print("\nNot reproduced: the run did not finish.")
        return False
    table, own = results_table(measured), [new for _, new in pairs if new.number.is_claim]
    failed = table[table["status"].isin(FAILED)]
    faults = [f"{row.kernel} is `{row.status}`" for row in failed.itertuples()]
    if not faults and not passed(table):
        faults.append(
            "a kernel has a caveat under `strict`" if table["caveats"].any() else "no kernel can run here"
        )
    faults += [
        f"{each.name} {'fails' if each.verdict == 'fails' else 'is not tested'}"
        for each in own
        if each.verdict != "holds"
    ]
    here, then = ((each["status"] == "ok").sum() for each in (table, results_table(published)))
    counts = f"{here} rows are verified here, and {then} were published."
    if faults:
        print(f"\nNot reproduced: {one_line(listing(faults))}. {counts}")
    elif own:
        print(
            f"\nReproduced: {'its claim holds' if len(own) == 1 else f'all {len(own)} claims hold'}. {counts}"
        )
    else:
        print(f"\nNo kernel fails, but the study makes no claims, so no time was judged. {counts}")
    return not faults


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table(*(Column(one_line(each), overflow="fold") for each in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(one_line, row))
    console.width = console.width if console.is_terminal else 300
    console.print(table)
