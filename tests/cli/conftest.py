import sys
from typing import NamedTuple

import pytest

from gemmlab.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def gemmlab(tmp_path, monkeypatch, capfd):
    """The command line, in this process, in an empty folder whose path has a space."""
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # for the logs that bench keeps

    monkeypatch.setenv("GEMMLAB_CONFIGFILES", "")  # so that what `run` sets is undone

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["gemmlab", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code, *capfd.readouterr())

    return call
