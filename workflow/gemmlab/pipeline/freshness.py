"""Which of a run's rows this command measured, and which it kept from before."""

from gemmlab.pipeline.plan import Plan
from gemmlab.records import store
from gemmlab.records.format import Record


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
