"""C[i] = A[i] B[i] for g products, whose matrices lie one after another, each as in matmul."""

from gemmlab.model import Problem, Tensor
from gemmlab.operations.matmul import Matmul


class Batched(Matmul):
    name = "batched"
    dimensions = "gmnk"
    largest = (2**31 - 1, *Matmul.largest)
    usual_shape = (64, 256, 256, 256)
    awkward_shapes = (
        *((1, 1, 1, 1), (3, 37, 53, 29), (2, 33, 17, 131), (2, 129, 257, 65), (1, 263, 131, 3)),
        *((3, 132, 260, 36), (2, 4133, 19, 11), (2, 13, 4139, 17), (2, 11, 19, 4153), (67, 5, 7, 3)),
        *((5, 1, 131, 67), (5, 131, 1, 67), (5, 67, 131, 1), (7, 1, 1, 131), (4, 45, 45, 45)),
    )
    probe_shapes = ((3, 37, 53, 29), (3, 136, 264, 40), (3, 128, 256, 64))

    def tensors(self, problem: Problem) -> tuple[Tensor, ...]:
        b = problem.tensor("b", "gkn")._replace(follows="kn")  # a batch's sign is on A alone
        return problem.tensor("a", "gmk"), b, problem.tensor("c", "gmn", "output")
