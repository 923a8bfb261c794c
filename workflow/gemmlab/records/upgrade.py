"""Bring what an earlier release stored to the present format. No other code knows of earlier formats."""

from typing import Any

from gemmlab.records.format import FORMAT_VERSION


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """`stored` is a record, a device's roofs or a run.json, as JSON has it."""
    if stored["format_version"] == 1 and "measurements" in stored:
        kernel = stored["kernel"]
        kernel.setdefault("runtime", "cuda" if kernel["device"] == "gpu" else "cpu")
        for row in stored["measurements"]:
            row.setdefault("disturbed", any(each.startswith("disturbed") for each in row.get("warnings", [])))
            stored["dependencies"] = stored.get("dependencies", {}) | row.pop("outside_modules", {})
    return stored | {"format_version": FORMAT_VERSION}
