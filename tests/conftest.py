import functools

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gemmlab.catalog import Catalog
from gemmlab.errors import Skip
from gemmlab.measure.host import survey
from gemmlab.model import Precision
from gemmlab.system.startup import collect_garbage_rarely
from gemmlab.toolchains.builder import Builder

collect_garbage_rarely()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

this_host = functools.cache(survey)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests that are marked so")


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("thorough"):
        pytest.skip("it runs with --thorough")
    if item.get_closest_marker("gpu") and not this_host().gpu:
        pytest.skip(this_host().missing["cuda"])


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMMLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def host():
    return this_host()


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    """The builder of a shipped kernel, in this process; it compiles each sweep point once."""
    catalog = Catalog()

    @functools.cache
    def get(operation, name, dtype):
        kernels = catalog.kernels[operation]
        return Builder(kernels[name], kernels, Precision.parse(dtype), tmp_path_factory.mktemp(name))

    return get


@pytest.fixture(scope="session")
def multiply(builder):
    """A shipped GPU kernel as a function of NumPy arrays."""
    import cupy

    def run(name, a, b, transpose="none", **params):
        a = np.asarray(a, order="F" if transpose in ("a", "both") else "C")
        b = np.asarray(b, order="F" if transpose in ("b", "both") else "C")
        on_device = [
            *(cupy.empty(x.shape, x.dtype, "F" if np.isfortran(x) else "C") for x in (a, b)),
            cupy.empty((len(a), b.shape[1]), a.dtype),
        ]
        try:
            call = builder("matmul", name, a.dtype.name).prepare(on_device, params, transpose)
        except Skip as reason:
            pytest.skip(str(reason))
        on_device[0].set(a)
        on_device[1].set(b)
        on_device[2].fill(12345)
        call()
        return on_device[2].get()

    return run
