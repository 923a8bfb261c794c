from dataclasses import replace
from pathlib import Path

import pytest

from gemmlab.model import Gpu
from gemmlab.pipeline.plan import Plan
from gemmlab.study.config.files import layered
from gemmlab.study.config.model import resolve
from pipeline.lab import Lab


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A lab that is the working directory, for tests that plan in their own process."""
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)


@pytest.fixture
def make_plan():
    def make(host, **overrides):
        return Plan(resolve(layered([Path("config/config.yaml")], overrides)), host, "gemmlab run")

    return make


@pytest.fixture
def gpu_host(host):
    """For planning only: nothing runs on it."""
    gpu = Gpu("Planned GPU", "8.0", 100, 40, 2**25, 1400, 1500.0)
    return replace(
        host, gpu=gpu, versions=host.versions | {"cuda": {"cupy": "14.0", "driver": "580"}}, missing={}
    )
