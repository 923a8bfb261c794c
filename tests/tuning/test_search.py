"""Which points `where` leaves, and which of them a search tries. No kernel runs here."""

import itertools
import math
import statistics

import pytest
import yaml

from gemmlab.catalog import Catalog
from gemmlab.errors import UserError
from gemmlab.study import space
from gemmlab.study.config.model import resolve
from gemmlab.study.config.schema import validate
from gemmlab.study.plan import plan_jobs
from gemmlab.study.search import Search
from gemmlab.study.space import Space
from suite.harness import problem
from tuning import replay

MILLION = {name: list(range(1, 11)) for name in "ABCDEF"}
PARAMS = "params = {" + ", ".join(f"{name} = 2" for name in MILLION) + "}"


@pytest.fixture
def planned(tmp_path, host):
    """The cases of each kernel, for an experiment in YAML. `mine` has the params A to F."""

    def plan(fields, *header, kernels="mine"):
        lines = ["/// kernel", 'operation = "matmul"', PARAMS, *header, "///"]
        (tmp_path / "mine.c").write_text("".join(f"// {line}\n" for line in lines))
        catalog = Catalog()
        catalog.add(tmp_path / "mine.c")
        experiment = {"kernels": kernels, "shapes": 8} | yaml.load(f"{{{fields}}}", yaml.BaseLoader)
        given = validate({"results": str(tmp_path), "experiments": {"e": experiment}})
        return {job.kernel.name: job for job in plan_jobs(resolve(given, catalog), host)}

    return plan


def points(job):
    return [tuple(case.variant.point.values()) for case in job.cases]


def tried(sweep, where, count, seconds=lambda point: 1.0, seed=0):
    seen = []
    Search(Space.of(sweep, where, {}), count, seed).run(None, lambda x: seen.append(x) or seconds(x))
    return seen


@pytest.mark.parametrize(
    ("where", "rule"),
    [
        (["C > A and B != 2"], lambda a, b, c: c > a and b != 2),
        (["A == 1 or C == 3", "min(A, B) in (0, 1)"], lambda a, b, c: (a == 1 or c == 3) and min(a, b) < 2),
        (["n % (A * B) == 0"], lambda a, b, c: a * b and 8 % (a * b) == 0),
        (["not 1 < A + B + C < 8"], lambda a, b, c: not 1 < a + b + c < 8),
        (["A * sizeof(T) >= k"], lambda a, b, c: a >= 2),
    ],
)
def test_where_leaves_exactly_the_points_that_pass_in_the_sweeps_order(planned, where, rule):
    expected = [point for point in itertools.product(range(4), repeat=3) if rule(*point)]
    sweep = "sweep: {A: 0..3, B: 0..3, C: 0..3}"
    assert points(planned(f"{sweep}, where: {where}")["mine"]) == expected
    assert points(planned(sweep, f"where = {where}")["mine"]) == expected


def test_a_million_points_are_not_listed(planned, monkeypatch):
    monkeypatch.setattr(space, "MOST_REJECTIONS", 5000)
    sweep = f"sweep: {MILLION}"
    assert (
        len(planned(f"{sweep}, where: 'A * B == 12 and C + D < 5 and E == 2 * F'")["mine"].cases) == 4 * 6 * 5
    )
    (case,) = planned(f"{sweep}, search: 50")["mine"].cases
    assert (case.search.count, case.variant.point) == (50, dict.fromkeys(MILLION, 2))
    with pytest.raises(UserError, match="rejected 5000 points"):
        planned(f"{sweep}, where: A + B + C + D + E + F == 60")


def test_each_shape_has_its_own_points_and_one_with_none_says_so(planned):
    cases = planned("shapes: [2, 4, 6], sweep: {A: [3, 4, 6]}, where: m % A == 0")["mine"].cases
    assert [(case.problem.shape[0], case.variant.point, case.outcome) for case in cases] == [
        (2, {}, ("skipped", "`where` leaves no point at this shape")),
        (4, {"A": 4}, None),
        (6, {"A": 3}, None),
        (6, {"A": 6}, None),
    ]


def test_a_condition_binds_only_the_kernels_that_have_its_names(planned):
    jobs = planned("sweep: {A: [1, 2], threads: [1, 2]}, where: A > threads, baseline: cpu_numpy")
    assert points(jobs["mine"]) == [(1, 2)] and points(jobs["cpu_numpy"]) == [(1,), (2,)]


def test_a_baseline_runs_its_defaults_at_each_value_of_an_axis_that_another_kernel_lacks(planned):
    jobs = planned("sweep: {A: [1], compiler: [cc, absent]}, baseline: mine", kernels="cpu_numpy")
    assert points(jobs["mine"]) == [("cc", 1), ("absent", 1), ("cc", 2), ("absent", 2)]


def test_a_headers_condition_also_rules_out_conformance_shapes(planned):
    kernel = planned("", 'where = "k % A == 0"')["mine"].kernel
    assert kernel.unfit(problem("matmul", (4, 4, 3)), {"A": 2}) == "mine needs k % A == 0"
    assert not kernel.unfit(problem("matmul", (3, 3, 4)), {"A": 2})


def test_a_param_in_capitals_hides_no_axis(planned):
    jobs = planned("sweep: {threads: [1, 2], THREADS: [64, 128]}", kernels="gpu_warptiled, cpu_naive")
    assert [case.variant.point for case in jobs["gpu_warptiled"].cases] == [{"THREADS": 64}, {"THREADS": 128}]
    assert points(jobs["cpu_naive"]) == [(1,), (2,)]


def test_a_fingerprint_covers_the_search(planned):
    changes = ["search: 3", "search: 4", "search: 3, where: A < 9", "search: 3, sweep: {A: 1..8}", ""]
    jobs = [
        planned(f"{change}, sweep: {{A: 1..9}}".strip(", ") if "sweep" not in change else change)
        for change in changes
    ]
    assert len({each["mine"].fingerprint for each in jobs}) == len(changes)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ("where: 'A > 1 && B > 1'", "is no expression. Write it as in Python"),
        ("where: A = 1", "is no expression"),
        ("where: ['min(A', 'B) > 1']", "put one that has commas in quotes"),
        ("where: M > 1", "unknown name 'M' .* Did you mean 'm'"),
        ("where: 1 < 2", "names no param or size"),
        ("where: A.__class__", "cannot be worked out"),
        ("where: open(A)", "cannot be worked out"),
        ("where: A < 'x'", "cannot be worked out"),
        ("search: 5", "search: there is nothing to search"),
        ("search: 0, sweep: {A: 1..9}", "must be at least 1"),
        (f"sweep: {MILLION}", "1000000 points for mine, and the limit is 4096"),
        ("sweep: {threads: [0]}", "no number of threads"),
        ("sweep: {thread: [1]}", "Did you mean 'threads'"),
        ("sweep: {flags: ',-O2'}", "is empty. Write `none`"),
        ("sweep: {flags: ['', -O2]}", "is empty. Write `none`"),
        ("sweep: {flags: '-Wl,-s'}", "put a flag that has commas in quotes"),
        (
            "sweep: {compiler: gcc}, kernels: cpu_numpy",
            "for kernels in C, C\\+\\+ or Fortran, and the experiment has none",
        ),
    ],
)
def test_mistakes(planned, fields, says):
    with pytest.raises(UserError, match=says):
        planned(fields)


def test_a_search_is_seeded_and_tries_allowed_points_once_each():
    where = ["A * B == 12", "E == 2 * F"]
    first, again, other = (tried(MILLION, where, 25, lambda x: x["C"], seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len({tuple(point.values()) for point in first}) == 25
    assert all(point["A"] * point["B"] == 12 and point["E"] == 2 * point["F"] for point in first)


def test_a_search_finds_every_point_of_a_sparse_space_and_then_ends():
    sweep = {name: MILLION[name] for name in "ABCD"}
    found = tried(sweep, ["A + B + C + D == 5"], 10)
    assert sorted(tuple(point.values()) for point in found) == sorted(
        set(itertools.permutations((1, 1, 1, 2)))
    )


def test_failures_steer_a_search():
    """Seven in ten points fail."""
    found = tried(MILLION, [], 45, lambda point: math.inf if point["A"] > 3 else 1.0 + point["B"])
    assert statistics.mean(point["A"] > 3 for point in found[15:]) < 0.35


def test_a_search_starts_with_few_pairs_of_values_twice():
    """Random points would have about 300 different pairs."""
    start = tried(MILLION, [], 110)[:22]
    assert len({pair for point in start for pair in itertools.combinations(point.items(), 2)}) > 320


def test_a_search_ends_by_varying_its_best_point_in_two_params_and_then_in_one():
    found = tried(MILLION, ["A != B"], 50)  # all are as fast, so the first stays the best
    changed = [sum(point[name] != found[0][name] for name in MILLION) for point in found]
    assert max(changed[25:40]) == 2 and set(changed[40:]) == {1}


def test_a_search_does_not_stay_near_a_point_that_failed():
    found = tried(MILLION, [], 50, lambda point: math.inf)
    assert all(len({point[name] for point in found[40:]}) > 3 for name in MILLION)


def test_on_a_recorded_sweep_a_search_finds_faster_winners_than_chance():
    sweep, seconds = replay.read(replay.RECORDED)
    assert len(seconds) == math.prod(map(len, sweep.values())) >= 500
    searched, at_random = (
        statistics.mean(min(method(sweep, seconds, len(seconds) // 10, seed)) for seed in range(replay.SEEDS))
        for method in (replay.searched, replay.at_random)
    )
    assert searched < at_random
