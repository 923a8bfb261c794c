import shutil

import pytest

from artifact import study


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    return study.make(tmp_path_factory.mktemp("author"))


@pytest.fixture
def project(measured, tmp_path):
    """The measured study, which a test may change. Its config has absolute paths, so it is restored in place."""
    kept = shutil.copytree(measured.parent, tmp_path / "kept", symlinks=True)
    yield measured
    shutil.rmtree(measured.parent)
    kept.rename(measured.parent)


@pytest.fixture(scope="session")
def packed(measured, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "study.tar.gz"
    study.inside(measured, "archive", "-o", path)
    return path
