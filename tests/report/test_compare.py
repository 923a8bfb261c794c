import msgspec
import numpy as np
import pytest

from gemmlab.errors import UserError
from gemmlab.report.compare import compare
from gemmlab.report.compare.verdicts import decide
from gemmlab.report.terminal import print_comparison
from records import runs as small
from report.synthetic import experiment, kernel, run

# The range of the rows' round-to-round spreads, and of the factors by which one round in 20 is slowed.
NOISE = {
    "noisy cpu": ((0.1, 0.2), (1.3, 3)),
    "mixed cpu": ((0.01, 0.2), (1.3, 3)),
    "cpu without outliers": ((0.1, 0.2), (1, 1)),
    "gpu": ((0.005, 0.005), (1.02, 1.2)),
}


def simulate(noise, rows, comparisons, slowed=1.0, rounds=(5, 5)):
    """The verdicts, as comparisons × rows, with every other row slowed."""
    generator, (spreads, outliers), verdicts = np.random.default_rng(rows), NOISE[noise], []
    for _ in range(comparisons):
        spread = np.exp(generator.uniform(*np.log(spreads), (rows, 1)))
        times = np.exp(spread * generator.normal(size=(rows, sum(rounds))))
        times *= np.where(generator.random(times.shape) < 0.05, generator.uniform(*outliers, times.shape), 1)
        times[::2, rounds[0] :] *= slowed
        pairs = [(row[: rounds[0]], row[rounds[0] :]) for row in times.tolist()]
        verdicts.append([each.verdict for each in decide(pairs, 0.05, rows, drifts=noise != "gpu")[0]])
    return np.array(verdicts)


def alarms(verdicts):
    return int(np.isin(verdicts, ["slower", "faster"]).any(axis=1).sum())


@pytest.mark.parametrize(
    ("noise", "rows", "comparisons", "rounds"),
    [
        ("cpu without outliers", 1, 400, (5, 5)),
        ("noisy cpu", 10, 300, (5, 5)),
        ("noisy cpu", 10, 200, (2, 2)),
        ("noisy cpu", 10, 200, (3, 10)),
        ("mixed cpu", 200, 30, (5, 5)),
        ("gpu", 10, 100, (5, 5)),
    ],
)
@pytest.mark.thorough
def test_identical_runs_rarely_raise_an_alarm(noise, rows, comparisons, rounds):
    assert alarms(simulate(noise, rows, comparisons, rounds=rounds)) <= np.ceil(0.01 * comparisons)


@pytest.mark.parametrize(
    ("noise", "slowed", "share"),
    [("cpu without outliers", 2, 0.9), ("noisy cpu", 2, 0.75), ("mixed cpu", 2, 0.9), ("gpu", 1.1, 0.93)],
)
def test_five_rounds_find_a_change_among_300_rows(noise, slowed, share):
    assert (simulate(noise, 300, 3, slowed)[:, ::2] == "slower").mean() >= share
    assert (simulate(noise, 300, 2, 1 / slowed)[:, ::2] == "faster").mean() >= share


def test_a_restless_cpu_needs_more_than_its_own_swing():
    steady = [1.0, 1.01, 0.99, 1.0, 1.005]
    restless = [([1, 1.1, 1.6, 1, 1.2], steady)] * 4
    shifted = [(steady, [factor * each for each in steady]) for factor in (1.5, 2)]
    for drifts, expected in ((True, ["unsure", "slower"]), (False, ["slower", "slower"])):
        judgements, _ = decide(shifted + restless, 0.05, 6, drifts)
        assert [each.verdict for each in judgements[:2]] == expected


def test_rounds_that_agree_exactly_or_hardly_at_all():
    pairs = [([1e-6] * 5, [1e-6] * 5), ([1e-6] * 5, [1e3] * 5), ([1e-6, 1e3], [1e3, 1e-6])]
    assert [each.verdict for each in decide(pairs, 0.05, 3, False)[0]] == ["unchanged", "slower", "unsure"]


def made(rates, name="ladder", machine="old", rounds=5, **options):
    kernels = [rate if isinstance(rate, tuple) else kernel(key, rate) for key, rate in rates.items()]
    return run(experiment(name, kernels, rounds=rounds, noise=0.003, **options), machine=machine)


def edited(measured, *names):
    for record in measured.records:
        if record.kernel.name in names:
            record.kernel.source_hash = "edited"
    return measured


def verdicts(old, new, threshold=0.05):
    return {change.row.kernel: change.verdict for change in compare(old, new, threshold).changes}


@pytest.mark.parametrize(
    ("before", "after", "verdict", "regressed"),
    [
        (100, 100, "unchanged", False),
        (100, 97, "unchanged", False),
        (100, 90, "slower", True),
        (100, 112, "faster", False),
        (100, "wrong", "stopped verifying", True),
        (100, "timeout", "stopped verifying", True),
        (None, "wrong", "new and failing", True),
        ("skipped", "error", "new and failing", True),
        ("error", "wrong", "new and failing", True),
        ("wrong", "wrong", "still failing", False),
        ("wrong", 100, "fixed", False),
        (None, 100, "appeared", False),
        ("skipped", 100, "appeared", False),
        (100, None, "vanished", False),
        (100, "skipped", "now skipped", False),
    ],
)
def test_each_kind_of_change_is_named(capsys, before, after, verdict, regressed):
    old, new = (made({"gpu_same": 50} | ({"gpu_[b]": rate} if rate else {})) for rate in (before, after))
    comparison = compare(old, new, 0.05)
    print_comparison(comparison)
    assert verdicts(old, new) == {"gpu_same": "unchanged", "gpu_[b]": verdict}
    assert comparison.regressed == regressed
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("gpu_[b] 256x256x256") and verdict in line for line in lines)


@pytest.mark.parametrize(
    ("side", "rounds", "expected"), [(0, 5, "slower"), (1, 2, "slower"), (1, 3, "unsure")]
)
def test_a_change_that_a_disturbance_may_explain_is_unsure(side, rounds, expected):
    old, new = runs = made({"cpu_a": 100}), edited(made({"cpu_a": 25}, machine="busy"), "cpu_a")
    for record in runs[side].records[:rounds]:
        record.measurements[0].warnings = ["disturbed: other work", "disturbed: in another way"]
        record.measurements[0].disturbed = True
    assert verdicts(old, new) == {"cpu_a": expected}
    assert verdicts(new, old) == {"cpu_a": expected.replace("slower", "faster")}
    assert ("in 'busy' were disturbed" in "".join(compare(old, new, 0.05).warnings)) == (expected == "unsure")


@pytest.mark.parametrize(
    ("device", "witness", "mine", "is_edited", "expected"),
    [
        ("cpu", 1, 1.3, True, "slower"),
        ("cpu", 1.8, 1.8, True, "unsure"),
        ("cpu", 1.8, 3.6, True, "slower"),
        ("cpu", 0.5, 0.5, True, "unsure"),
        ("cpu", 0.5, 0.25, True, "faster"),
        ("cpu", 1.1, 2.2, False, "unsure"),
        ("cpu", 5, 5, False, "unsure"),
        ("cpu", 1, 10, False, "slower"),
        ("cpu", None, 2, True, "unsure"),
        ("cpu", None, 10, True, "slower"),
        ("cpu", None, 10, False, "unsure"),
        ("gpu", 1.2, 1.2, False, "unsure"),
        ("gpu", 1.2, 1.5, True, "slower"),
    ],
)
def test_kernels_that_did_not_change_tell_what_the_machine_did(device, witness, mine, is_edited, expected):
    """`witness` and `mine` are the factors by which their times changed."""
    factors = {f"{device}_mine": mine} | ({f"{device}_same": witness} if witness else {})
    old, new = made(dict.fromkeys(factors, 100)), made({name: 100 / each for name, each in factors.items()})
    found = verdicts(old, edited(new, f"{device}_mine") if is_edited else new)
    assert found.pop(f"{device}_mine") == expected
    assert set(found.values()) <= {"unchanged", "unsure"}
    assert ("machine's speed" in "".join(compare(old, new, 0.05).warnings)) or expected != "unsure"


def test_a_new_library_is_a_change_of_the_kernels_that_read_it():
    old, new = made({"cpu_a": 100, "cpu_b": 100}), made({"cpu_a": 50, "cpu_b": 100})
    for record in new.records:
        record.dependencies = {"libmine.so": "new"} if record.kernel.name == "cpu_a" else {}
    assert verdicts(old, new) == {"cpu_a": "slower", "cpu_b": "unchanged"}


def test_the_threshold_decides_what_counts():
    old, new = made({"gpu_a": 100}), made({"gpu_a": 90})
    assert verdicts(old, new, threshold=0.2) == {"gpu_a": "unchanged"}
    assert compare(old, new, 0.05).changes[0].ratio == pytest.approx(100 / 90, rel=0.01)


@pytest.mark.parametrize("rounds", [(1, 1), (5, 1), (1, 5)])
def test_one_round_is_unsure_and_no_regression(rounds):
    comparison = compare(made({"gpu_a": 100}, rounds=rounds[0]), made({"gpu_a": 10}, rounds=rounds[1]), 0.05)
    assert [change.verdict for change in comparison.changes] == ["unsure"]
    assert not comparison.regressed and "rounds: 5" in comparison.warnings[0]


def test_rows_match_across_names_defaults_and_sweeps():
    def tiled(default, **options):
        return made(
            {"": kernel("gpu_a", lambda shape, params: params["TILE"], params={"TILE": default})}, **options
        )

    assert verdicts(tiled(32), tiled(32, name="renamed", machine="new")) == {"gpu_a": "unchanged"}
    assert verdicts(tiled(32), tiled(16)) == {"gpu_a": "slower"}
    changes = compare(tiled(32), tiled(32, sweep={"TILE": [16, 32]}), 0.05).changes
    assert [change.verdict for change in changes] == ["appeared", "unchanged"]
    with pytest.raises(UserError, match="no row in common"):
        compare(tiled(32), tiled(32, dtype="int32"), 0.05)


def test_other_hardware_or_software_gets_a_warning():
    old, new = made({"gpu_a": 100}), made({"gpu_a": 100})
    assert compare(old, new, 0.05).warnings == []
    for record in new.records:
        gpu = msgspec.structs.replace(record.machine.gpu, model="Other GPU")
        record.machine = msgspec.structs.replace(record.machine, gpu=gpu, versions={"numpy": "3"})
    hardware, software = compare(old, new, 0.05).warnings
    assert (
        "hardware differs" in hardware and "Other GPU" in hardware and "numpy was 2.4, and is 3" in software
    )


def test_other_inputs_get_a_warning():
    old, new = made({"gpu_a": 100}), made({"gpu_a": 100})
    for record in new.records:
        record.measurements[0].input_checksum = "0x00000002"
    (warning,) = compare(old, new, 0.05).warnings
    assert "the input matrices differ" in warning


def test_searches_are_compared_by_their_winners_and_at_the_points_that_both_tried():
    old = small.search(5, {5: "ok", 2: "wrong", 3: "ok", 6: "wrong"})
    comparison = compare(old, small.search(1, {1: "ok", 4: "wrong", 3: "error", 6: "ok"}), 0.05)
    assert {change.name: change.verdict for change in comparison.changes} == {
        "k 10x10x10 U=5 → U=1": "unsure",
        "k (trial) 10x10x10 U=3": "stopped verifying",
        "k (trial) 10x10x10 U=6": "fixed",
    }
    assert comparison.table().loc[0, ["old_params", "params"]].tolist() == ["U=5", "U=1"]
    assert "1 trial(s) of k failed at points that the old run never tried" in comparison.warnings[0]
    assert not compare(old, small.search(1, {1: "ok", 4: "wrong"}), 0.05).regressed
    assert [x.verdict for x in compare(old, small.search(None, {4: "wrong"}), 0.05).changes] == [
        "stopped verifying"
    ]


def test_another_sweep_point_is_no_change_of_precision():
    old, new = (small.run(small.record("k", *(small.row(1, point={"U": x}) for x in (1, u)))) for u in (2, 3))
    assert not any("precision" in warning for warning in compare(old, new, 0.05).warnings)
