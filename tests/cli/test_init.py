from pathlib import Path

import pandas as pd
import pytest

from gemmlab.study.config.files import layered
from gemmlab.study.config.model import resolve

CONFIG = Path("config/config.yaml")


def test_the_config_runs_one_kernel_of_each_kind_and_its_comments_work(gemmlab):
    assert gemmlab("init").status == 0
    (experiment,) = resolve(layered([CONFIG], {})).experiments
    assert {kernel.path.suffix for kernel in experiment.kernels if "my_" in kernel.name} == {
        ".c",
        ".cu",
        ".py",
    }
    CONFIG.write_text(CONFIG.read_text().replace("# sweep", "sweep"))
    assert resolve(layered([CONFIG], {})).experiments[0].sweep == {"ROWS": [1, 4, 16]}


def test_nothing_is_overwritten(gemmlab):
    gemmlab("init")
    CONFIG.write_text("seed: 5")
    Path("my_kernels/my_loops.c").unlink()
    status, out, _ = gemmlab("init")
    assert (status, CONFIG.read_text(), out.count("kept")) == (0, "seed: 5", 6)
    assert Path("my_kernels/my_loops.c").exists()


def test_another_workflow_keeps_its_snakefile_and_its_options(gemmlab):
    Path("workflow").mkdir()
    Path("workflow/Snakefile").write_text("rule theirs:")
    assert "kept   workflow/Snakefile" in gemmlab("init").out
    assert {path.name for path in Path().glob("[!.]*")} == {"config", "my_kernels", "workflow"}


def test_a_file_in_the_way_is_named(gemmlab):
    Path("config").touch()
    status, _, err = gemmlab("init")
    assert status == 2 and "Cannot write config/config.yaml" in err


@pytest.mark.gpu
def test_the_cuda_kernel_is_right(gemmlab):
    gemmlab("init")
    assert (
        gemmlab("bench", "my_kernel.cu", "--shape", "300x200x100", "--budget", 0.1, "--csv", "r").status == 0
    )
    assert list(pd.read_csv("r").status) == ["ok"]
