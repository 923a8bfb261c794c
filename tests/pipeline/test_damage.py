"""Whichever stored file is damaged or lost, the plan has it made again."""

import resource
from pathlib import Path

import pytest

from gemmlab.errors import UserError
from gemmlab.model.style import Style
from gemmlab.pipeline import steps
from gemmlab.pipeline.plan import NO_ROOFS
from gemmlab.records import store
from gemmlab.report.build import build_report
from gemmlab.storage import ledger

RELEASED = Path(__file__).parents[1] / "released" / "run"


def overwrite(path, filling):
    content = bytearray(path.read_bytes())
    middle = len(content) * 3 // 4
    content[middle : middle + 16] = filling * len(content[middle : middle + 16])
    path.write_bytes(content)


DAMAGES = {
    "deleted": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "zeroed": lambda path: overwrite(path, b"\0"),
    "garbled": lambda path: overwrite(path, b"\xff"),
}


def each_damage(files):
    """Damage one file at a time in each way, and put it back afterwards."""
    assert files
    for path in files:
        content = path.read_bytes()
        for name, damage in DAMAGES.items():
            damage(path)
            if not path.exists() or path.read_bytes() != content:
                yield path, content, f"{path.name} {name}"
            path.write_bytes(content)


def measure(plan, host):
    ((key, job),) = plan.jobs.items()
    steps.measure(job, host, plan.records[key], Path("log"))
    return [row.status for row in store.load(plan.records[key], store.Record).measurements]


@pytest.fixture
def plan(here, make_plan, host):
    here.configure({"one": {"shapes": [8], "files": "generated", "kernels": ["cpu_numpy"]}})
    return make_plan(host)


def test_inputs_are_made_again_before_a_kernel_is_blamed(plan, make_plan, host):
    (inputs,), (key,) = plan.inputs.values(), plan.jobs
    inputs.ensure()
    assert make_plan(host).missing_inputs(key) == []
    for path, content, case in each_damage(sorted(set(inputs.folder.iterdir()) - {inputs.seal})):
        assert make_plan(host).missing_inputs(key) == [inputs.seal], case
        inputs.ensure()
        assert path.read_bytes() == content, case

    for path in inputs.folder.glob("*.npy"):  # after the plan was made
        overwrite(path, b"\x7f")
    assert measure(plan, host) == ["ok"]


def test_only_large_problems_have_a_job_for_their_inputs(here, make_plan, host):
    here.configure({"one": {"shapes": [8, 2000, 16], "kernels": ["cpu_numpy"]}})
    plan = make_plan(host)
    (seal,) = plan.missing_inputs(*plan.jobs)
    assert "2000x2000x2000" in seal.parent.name


def test_inputs_that_no_job_needs_are_not_looked_at(plan, make_plan, host):
    (inputs,), (key,) = plan.inputs.values(), plan.jobs
    measure(plan, host)
    next(inputs.folder.glob("*.npy")).unlink()
    assert make_plan(host).missing_inputs(key) == []
    assert inputs.seal.exists()


def test_the_users_files_are_converted_again(here, make_plan, host):
    here.write("A.txt", "1.1 2.2\n3.3 4.4\n")
    here.configure({"one": {"files": {"a": "A.txt", "b": "A.txt"}, "kernels": ["cpu_numpy"]}})
    (inputs,) = make_plan(host).inputs.values()
    for path, content, case in each_damage([inputs.files[0], inputs.files[0].with_suffix(".txt")]):
        make_plan(host)
        assert path.read_bytes() == content, case


def test_a_record_is_measured_again(plan, make_plan, host):
    measure(plan, host)
    for _, _, case in each_damage(list(plan.records.values())):
        assert not any(path.exists() for path in make_plan(host).records.values()), case
    assert make_plan(host).records == plan.records

    (path,) = plan.records.values()
    path.write_text(path.read_text().replace('"flops":1', '"flops":2'))
    assert make_plan(host).damaged == [
        f"{path} is damaged, or is not gemmlab's: its checksum does not match."
    ]


def test_roofs_are_measured_again_unless_they_are_known_to_fail(plan, make_plan, host):
    roofs = make_plan(host, roofs=True).roofs["cpu"]
    roofs.parent.mkdir(parents=True)
    for content in (next(RELEASED.glob("roofs/*")).read_bytes(), NO_ROOFS):
        roofs.write_bytes(content)
        assert make_plan(host, roofs=True).roofs["cpu"] == roofs
        for _, _, case in each_damage([roofs]):
            assert not make_plan(host, roofs=True).roofs["cpu"].exists(), case


def test_the_table_and_the_report_are_made_again(plan, make_plan, host, here):
    measure(plan, host)
    steps.make_table(plan.manifest, plan.folder, plan.skipped, host, plan.table_stamp)
    steps.make_report(plan.folder, plan.config.figures, Path("copies"), plan.report_stamp)
    seals = {stamp: stamp.read_bytes() for stamp in plan.stamps}
    for stamp, patterns in {
        plan.table_stamp: ["results.csv", "run.json"],
        plan.report_stamp: ["report.html", "figures/[!.]*", "tables/[!.]*"],
    }.items():
        for _, _, case in each_damage([path for pattern in patterns for path in plan.folder.glob(pattern)]):
            make_plan(host)
            assert not stamp.exists(), case
            for each, seal in seals.items():
                each.write_bytes(seal)
    here.write("results/here/figures/notes.txt", "the user's own")
    make_plan(host)
    assert plan.table_stamp.exists() and plan.report_stamp.exists()


def test_a_full_disk_leaves_the_old_report_whole(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    for name in (names := ("report.html", "tables/products.md", "figures/products-ladder.csv")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("of the last run")
    ledger.adopt(tmp_path / name for name in names)
    old, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**15, limits[1]))  # only the page is larger
    try:
        with pytest.raises(UserError, match=r"Cannot write .*report\.html: File too large"):
            build_report([store.load_run(RELEASED)], tmp_path, Style(formats=()))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == old
