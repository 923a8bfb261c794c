"""How a run went, and which of its rows this command measured or kept from before."""

from contextlib import suppress

from gemmlab.pipeline.plan import Plan
from gemmlab.records import store
from gemmlab.records.format import Record


def sum_up(plan: Plan) -> None:
    """It prints nothing unless all of the run's files are there."""
    if not all(stamp.exists() for stamp in plan.stamps):
        return
    from gemmlab.paper.numbers import evaluate
    from gemmlab.records.table import results_table
    from gemmlab.report.terminal import print_summary

    run = store.load_run(plan.folder)
    numbers = evaluate(plan.config.paper, [run, *plan.stored_runs()])
    claims = {str(each): each.verdict == "holds" for each in numbers if each.number.is_claim}
    lacking = [str(each) for each in numbers if each.value is None and not each.number.is_claim]
    with suppress(SystemExit):  # what a closed pipe becomes, as after `| head`
        print_summary(results_table(run), plan.folder, "\n".join([freshness(plan, run), *lacking]), claims)


def freshness(plan: Plan, run: store.Run) -> str:
    """A row counts as measured if any of its rounds was."""
    measured: set[object] = set()
    kept: dict[object, list[str]] = {}
    verified: set[object] = set()
    for (key, path), record in zip(plan.records.items(), run.records, strict=True):
        rows = {
            (key.rpartition(".round")[0], record.problem(row).key(), record.variant(row).key(), row.trial)
            for row in record.measurements
            if row.status != "skipped" and key in plan.turns
        }
        if key in plan.in_doubt and store.load(plan.in_doubt[key], Record).created == record.created:
            verified |= rows
        elif path not in plan.standing:
            measured |= rows
            continue
        for row in rows:
            kept.setdefault(row, []).append(record.created[:16].replace("T", " "))
    kept = {row: times for row, times in kept.items() if row not in measured}
    text = f"{len(measured)} {'row' if len(measured) == 1 else 'rows'} measured now, {len(kept)} kept"
    if times := sorted({time for own in kept.values() for time in own}):
        text += f" from {' to '.join(dict.fromkeys([times[0], times[-1]]))} UTC"
    return text + (f", {count} of them verified again." if (count := len(verified - measured)) else ".")
