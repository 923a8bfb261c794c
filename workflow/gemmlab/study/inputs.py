"""An experiment's inputs, with the user's matrix files converted once."""

from pathlib import Path

import msgspec
import numpy as np

from gemmlab.errors import UserError, located
from gemmlab.matrices import Style, check_alike, read_matrix
from gemmlab.measure.inputs import Inputs
from gemmlab.model import Problem
from gemmlab.storage import digest, write_array, write_bytes
from gemmlab.storage.cache import content_hash
from gemmlab.storage.seal import is_intact, seal
from gemmlab.study.config.model import Experiment, MatrixFile
from gemmlab.system.paths import code_hash


def inputs_of(experiment: Experiment, seed: int, folder: Path) -> list[Inputs]:
    operation, dtype = experiment.operation, experiment.precision.input.name

    def inputs(problem: Problem, files: tuple[Path, ...] | None) -> Inputs:
        origin = [path.name for path in files] if files else experiment.through_text
        version = digest(seed, origin, code_hash("operations", "measure/inputs.py"))
        return Inputs(
            problem, seed, folder / f"{problem.key()}-{version[:10]}", files, experiment.through_text
        )

    if not experiment.files:
        return [inputs(problem, None) for problem in experiment.problems(experiment.shapes)]
    paths = tuple(_converted(file, dtype, folder / "files") for file in experiment.files)
    styles = [msgspec.json.decode(path.with_suffix(".style").read_bytes(), type=Style) for path in paths]
    for file, own, other in zip(experiment.files, styles, styles[::-1], strict=True):
        check_alike(file.path, own, other)
    with located(" and ".join(str(file.path) for file in experiment.files)):
        example = operation.example(experiment.precision)
        shape = example.fitted(np.load(path, mmap_mode="r").shape for path in paths).shape
        return [inputs(problem, paths) for problem in experiment.problems([operation.parse_shape(shape)])]


def _converted(file: MatrixFile, dtype: str, folder: Path) -> Path:
    try:
        status = file.path.stat()
        content = content_hash(file.path)
    except OSError as error:
        raise UserError(f"{file.path}: {error.strerror} (paths start at {Path.cwd()}).") from None
    path = folder / f"{digest(content, file.path.suffixes, dtype, file.options, code_hash('matrices'))}.npy"
    if not is_intact(path.with_suffix(".json")):
        matrix = read_matrix(file.path, dtype, file.options)
        if file.path.stat().st_mtime_ns != status.st_mtime_ns:
            raise UserError(f"{file.path} changed while it was being read. Try again.")
        write_bytes(path.with_suffix(".txt"), f"{file.path}: {matrix.how}".encode())
        write_bytes(path.with_suffix(".style"), msgspec.json.encode(matrix.style))
        write_array(path, matrix.values)
        seal(path.with_suffix(".json"), [path, path.with_suffix(".txt"), path.with_suffix(".style")])
    return path
