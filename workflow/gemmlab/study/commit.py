"""The git commit of the project in the working directory, which tells a reader what to check out."""

import os
import subprocess
from pathlib import Path

from gemmlab.records.format import Commit
from gemmlab.study.config.model import Config
from gemmlab.system.paths import ROOT


def current_commit(config: Config) -> Commit | None:
    """None without git, a repository or a first commit."""
    try:
        top, head = _git("rev-parse", "--show-toplevel", "HEAD").splitlines()
        root, results = Path(top).resolve(), config.results.resolve()
        changed = [
            root / name
            for name in _git("diff", "--no-relative", "--name-only", "-z", "HEAD", "--").split("\0")
            if name
        ]
        # A run's own output changes nothing, nor does a stray file, unless it is one of the run's kernels.
        paths = {kernel.path.resolve() for experiment in config.experiments for kernel in experiment.kernels}
        own = [
            path
            for path in paths
            if path.is_relative_to(root) and (root == ROOT or not path.is_relative_to(ROOT))
        ]
        is_new = bool(own and _git("--literal-pathspecs", "ls-files", "--others", "--", *map(str, own)))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    is_output = (path.is_relative_to(results) and results != root for path in changed)
    return Commit(head, dirty=is_new or not all(is_output))


def _git(*words: str) -> str:
    command = ["git", "--no-optional-locks", *words]
    return os.fsdecode(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)
