import tracemalloc

from gemmlab.operations import terms
from suite.harness import problem


def test_the_reference_of_single_terms_does_not_write_out_a():
    """A is a window on a short table, and a copy of it would take 100 MB here."""
    reference = terms.single(problem("matmul", (512, 8, 50_000), "float32"), [0])["reference"]
    tracemalloc.start()
    try:
        assert reference[:, :].shape == (512, 8)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
