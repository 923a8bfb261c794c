"""How near a search comes to the best of a recorded sweep, with a tenth of its points and without running anything.

    python tests/tuning/replay.py [SWEEP.csv] [--seeds N]

The sweep is one kernel's at one shape, as `gemmlab bench --csv` writes it.
docs/tuning.md says how blocked.csv was made.
"""

import argparse
import csv
import math
import statistics
from pathlib import Path
from random import Random

from gemmlab.study.search import Search
from gemmlab.study.space import Space

RECORDED = Path(__file__).with_name("blocked.csv")
SEEDS = 20
TARGET = 0.03


def read(path):
    """The sweep, and the seconds of each point by its values."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    points = [dict(word.split("=") for word in row["params"].split()) for row in rows]
    sweep = {name: sorted({int(point[name]) for point in points}) for name in points[0]}
    times = (float(row["seconds"] or math.inf) for row in rows)
    return sweep, {tuple(map(int, point.values())): time for point, time in zip(points, times, strict=True)}


def searched(sweep, seconds, count, seed):
    """The times that a search sees. It gets no start at the kernel's defaults, which would be a hint."""
    seen = []

    def look_up(point):
        seen.append(seconds.get(tuple(point.values()), math.inf))
        return seen[-1]

    Search(Space(sweep), count, seed).run(None, look_up)
    return seen


def at_random(sweep, seconds, count, seed):
    return Random(seed).sample(list(seconds.values()), count)


def main(path, seeds):
    sweep, seconds = read(path)
    best, count = min(seconds.values()), len(seconds) // 10
    near = sum(time <= (1 + TARGET) * best for time in seconds.values())
    print(
        f"{len(seconds)} points, {near} within {TARGET:.0%} of the best. With {count} tried, the winner is slower by:"
    )
    for method in (searched, at_random):
        gaps = [min(method(sweep, seconds, count, seed)) / best - 1 for seed in range(seeds)]
        print(
            f"{method.__name__:10} median {statistics.median(gaps):.1%}, worst {max(gaps):.1%}; "
            f"within {TARGET:.0%} for {sum(gap <= TARGET for gap in gaps)} of {seeds} seeds"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("path", nargs="?", type=Path, default=RECORDED)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    main(**vars(parser.parse_args()))
