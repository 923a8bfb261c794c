"""Choose which points of a sweep to try, by the times of those before.

After a start that is spread out, Optuna's tree-structured Parzen estimator finds a fast region. It takes speed to
be smooth, and so misses narrow peaks: the later trials vary the best point, in two params and at last in one.

Optuna knows nothing of `where`, and repeats itself, so its proposal is moved to a nearby point that is allowed
and new, and it is told of that one.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from random import Random

from gemmlab.model import Params
from gemmlab.study.space import Places, Space, TooSparse

_SHORTEST_START = 10
_JUMPS_FROM, _STEPS_FROM = 3 / 8, 3 / 4  # as shares of the trials after the start
_DRAWS = 60  # of which the least known is tried
_STEPS = 20  # away from a point that has been tried
_PATIENCE = 1000  # rejected points, after which a list is quicker
_MOST_LISTED = 20_000


@dataclass(frozen=True)
class Search:
    space: Space
    count: int
    seed: int

    def run(self, first: Params | None, seconds: Callable[[Params], float]) -> None:
        """Time `count` different points, or all if there are fewer. A point that fails takes infinitely long."""
        import optuna
        from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        start = max(_SHORTEST_START, self.count // 5)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(
                n_startup_trials=start, seed=self.seed % 2**32, multivariate=True
            )
        )
        ranges: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(len(values)))
            if isinstance(values[0], str)
            else IntDistribution(0, len(values) - 1)
            for name, values in self.space.sweep.items()
        }
        random = Random(self.seed)
        untried, moves = _Untried(self.space, random), _Moves(self.space, random)
        for number in range(self.count):
            if number < start:
                goals = moves.anywhere()
            else:
                goals = moves.from_the_best(progress=(number - start) / (self.count - start))
            goal = (
                self.space.places(first) if first and not number else next(filter(untried.has, goals), None)
            )
            if goal is None:
                proposal = study.ask(ranges)
                study.tell(proposal, state=optuna.trial.TrialState.FAIL)  # which it then ignores
                goal = proposal.params
            if (point := untried.take_near(goal)) is None:
                return
            places, time = self.space.places(point), seconds(point)
            moves.note(places, time)
            study.add_trial(optuna.create_trial(params=places, distributions=ranges, value=time))


class _Moves:
    """Points to try in place of the optimiser's, the most wanted first. Some are not allowed, or not new."""

    def __init__(self, space: Space, random: Random) -> None:
        self._random = random
        self._sizes = {name: len(values) for name, values in space.sweep.items()}
        self._free = [name for name, size in self._sizes.items() if size > 1]
        self._pairs: set[tuple[str, int, str, int]] = set()  # of values that were tried together
        self._best: Places = dict.fromkeys(self._sizes, 0)
        self._least = math.inf

    def note(self, places: Places, time: float) -> None:
        self._pairs.update((x, places[x], y, places[y]) for x, y in itertools.combinations(self._free, 2))
        if time < self._least:
            self._best, self._least = places, time

    def anywhere(self) -> Iterable[Places]:
        return self._redrawn(len(self._free))

    def from_the_best(self, progress: float) -> Iterable[Places]:
        if self._least == math.inf or progress < _JUMPS_FROM:
            return ()
        if progress < _STEPS_FROM:
            return self._redrawn(2) if len(self._free) > 2 else ()  # else nothing of the best would be kept
        return self._steps()

    def _redrawn(self, count: int) -> list[Places]:
        """Params act in pairs, as a tile's sides do, so the draws that repeat the fewest pairs come first."""

        def draw() -> Places:
            names = self._random.sample(self._free, count)
            return self._best | {name: self._random.randrange(self._sizes[name]) for name in names}

        def repeats(places: Places) -> int:
            """A repeat counts more where the two params have more pairs to cover."""
            return sum(
                self._sizes[x] * self._sizes[y]
                for x, y in itertools.combinations(self._free, 2)
                if (x, places[x], y, places[y]) in self._pairs
            )

        return sorted((draw() for _ in range(_DRAWS)), key=repeats)

    def _steps(self) -> Iterator[Places]:
        for name in self._random.sample(self._free, len(self._free)):
            side = self._random.choice((-1, 1))
            for distance, sign in itertools.product(range(1, _STEPS + 1), (side, -side)):
                if 0 <= (place := self._best[name] + sign * distance) < self._sizes[name]:
                    yield self._best | {name: place}


class _Untried:
    def __init__(self, space: Space, random: Random) -> None:
        self._space, self._random = space, random
        self._taken: set[tuple[object, ...]] = set()

    def has(self, places: Places) -> bool:
        point = {name: values[places[name]] for name, values in self._space.sweep.items()}
        return self._is_new(point) and self._space.allows(point)

    def take_near(self, goal: Places) -> Params | None:
        if point := self._by_walking(goal) or self._from_the_list(goal):
            self._taken.add(tuple(point.values()))
        return point

    def _is_new(self, point: Params) -> bool:
        return tuple(point.values()) not in self._taken

    def _by_walking(self, goal: Places) -> Params | None:
        with suppress(TooSparse):
            for _ in range(_STEPS):
                if (point := self._space.near(goal, self._random, _PATIENCE)) and self._is_new(point):
                    return point
                name, values = self._random.choice(list(self._space.sweep.items()))
                goal = goal | {name: min(max(goal[name] + self._random.choice((-1, 1)), 0), len(values) - 1)}
        return None

    def _from_the_list(self, goal: Places) -> Params | None:
        def distance(point: Params) -> float:
            places = self._space.places(point)
            return sum(
                abs(places[name] - goal[name]) / len(values) for name, values in self._space.sweep.items()
            )

        return min(filter(self._is_new, self._listed), key=distance, default=None)

    @cached_property
    def _listed(self) -> list[Params]:
        points: list[Params] = []
        with suppress(TooSparse):  # it keeps those that were found until then
            points += itertools.islice(self._space.points(), _MOST_LISTED)
        return points
