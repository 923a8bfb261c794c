"""Time `gemmlab.matmul` against `torch.matmul` on values that are not among the families. It needs a quiet Hopper GPU.

It takes ten kinds of matrix, an infinity in each row, and the products of a GPT-2 training step (if `transformers`
is installed), and prints each ratio with the largest errors in units of u |A||B|. `--save FOLDER` writes the kinds
as .npy files instead, with the configs float32.yaml and float64.yaml for `gemmlab run --configfile` in that folder.
"""

import argparse
import math
import statistics
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode

import gemmlab

SIZES = {torch.float32: 4096, torch.float64: 8192}


def normal(*shape):
    return torch.randn(*shape, device="cuda", dtype=torch.float64)


def places(n):
    return torch.arange(n, device="cuda", dtype=torch.float64)


def uniform(n):
    return torch.rand(2, n, n, device="cuda", dtype=torch.float64) * 2 - 1


def matrix_by_its_inverse(n):
    a = normal(n, n) * (2 * normal(n, 1)).exp()
    return a, torch.linalg.inv(a)


def causal_attention(n):
    q, k = normal(2, n, 64)
    return (q @ k.T).masked_fill(places(n) > places(n)[:, None], -math.inf).softmax(1), normal(n, n)


def gelu_with_outliers(n):
    """A few features are huge, and the weights that they meet are as small."""
    scales = torch.where(places(n) % 683 == 5, 3e5, 1.0)
    return torch.nn.functional.gelu(3 * normal(n, n)) * scales, 0.02 * normal(n, n) / scales[:, None]


def loss_gradient(n):
    """Of a model that is mostly sure of its answer."""
    logits = 4 * normal(n, n)
    return (
        logits.softmax(1) - torch.nn.functional.one_hot((logits + normal(n, n)).argmax(1), n)
    ) / n, normal(n, n)


def singular_vectors(n):
    """U Σ by V, with a condition number of 1e14."""
    u, v = (torch.linalg.qr(normal(n, n))[0] for _ in "uv")
    return u * 10 ** (-14 * places(n) / n), v


def autoregressive_covariance(n):
    covariance = 0.9 ** (places(n) - places(n)[:, None]).abs()
    return covariance, covariance


def vandermonde(n):
    return (2 * places(n)[:, None] / n - 1) ** places(n), normal(n, n)


def graph_laplacian(n):
    degrees = (places(n) + 1) ** -0.6
    edges = (uniform(n)[0].abs() < 30 * degrees * degrees[:, None]) * normal(n, n).exp()
    laplacian = (edges + edges.T).sum(1).diag() - edges - edges.T
    return laplacian, laplacian


def features_in_mixed_units(n):
    x = (normal(n, n) + 3) * 10 ** (3 * normal(n))
    return x.T, x


def cauchy_noise(n):
    return normal(2, n, n) / normal(2, n, n)


def an_infinity_in_each_row(n):
    return normal(n, n).fill_diagonal_(math.inf), normal(n, n)


KINDS = [
    *(matrix_by_its_inverse, causal_attention, gelu_with_outliers, loss_gradient, singular_vectors),
    *(autoregressive_covariance, vandermonde, graph_laplacian, features_in_mixed_units, cauchy_noise),
]


def pair_of(kind, dtype):
    torch.manual_seed(0)
    return [x.to(dtype).contiguous() for x in kind(SIZES[dtype])]


def training_products():
    from transformers import GPT2Config, GPT2LMHeadModel

    pairs = []

    class Keep(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
                pairs.append([x.detach().clone() for x in args[-2:]])
            return function(*args, **(kwargs or {}))

    torch.manual_seed(0)
    with torch.device("cuda"):
        model, tokens = GPT2LMHeadModel(GPT2Config()), torch.randint(50257, (8, 1024))
    with Keep():
        model(tokens, labels=tokens).loss.backward()
    return pairs


def seconds(pairs, turns=5):
    """Of PyTorch and of gemmlab for all the pairs, by the wall clock. They take turns, and rest between them."""
    times = {torch.matmul: [], gemmlab.matmul: []}
    for _ in range(turns + 1):
        for matmul, taken in times.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for a, b in pairs:
                matmul(a, b)
            torch.cuda.synchronize()
            taken.append(time.perf_counter() - start)
            time.sleep(taken[-1])
    return [statistics.median(taken[1:]) for taken in times.values()]


def error(a, b, c):
    """In float32 of all elements. In float64 of some 1000, against a reference in extended precision."""
    limits, a, b = torch.finfo(c.dtype), a.double(), b.double()
    reference = a @ b
    assert torch.equal(c.isfinite(), reference.isfinite())
    if c.dtype == torch.float64:
        a, b, c = a[::257].cpu(), b[:, ::257].cpu(), c[::257, ::257].cpu().numpy()
        with np.errstate(invalid="ignore"):
            terms = a.numpy()[:, None].astype(np.longdouble) * b.T.contiguous().numpy()
            distance = torch.from_numpy((c - terms.sum(axis=2)).astype(np.float64))
    else:
        distance = c - reference
    excess = (distance.abs() - len(b) * limits.tiny).clamp(min=0)
    return float((excess / (a.abs() @ b.abs())).nan_to_num(0).max()) / (limits.eps / 2)


def report(name, pairs, repeats=1):
    theirs, ours = (each / repeats for each in seconds(pairs * repeats))
    errors = [max(error(a, b, matmul(a, b)) for a, b in pairs) for matmul in (torch.matmul, gemmlab.matmul)]
    print(f"{name:27} {ours * 1e3:7.2f} ms {theirs / ours:5.2f}x   errors {errors[0]:5.1f} {errors[1]:5.1f}")
    return theirs / ours


def save(folder):
    for dtype, kernel in ((torch.float32, "gpu_auto"), (torch.float64, "gpu_residues")):
        name, experiments = str(dtype).removeprefix("torch."), {}
        for kind in KINDS:
            files = {side: f"{kind.__name__}-{name}-{side}.npy" for side in "ab"}
            for file, matrix in zip(files.values(), pair_of(kind, dtype), strict=True):
                np.save(folder / file, matrix.cpu().numpy())
            experiments[kind.__name__] = {
                "dtype": name,
                "files": files,
                "kernels": [kernel],
                "baseline": "gpu_cublas",
            }
        config = {"budget": 0.1, "roofs": False, "experiments": experiments}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def main():
    print(torch.cuda.get_device_name())
    for dtype, size in SIZES.items():
        print(f"\n{dtype} at {size}")
        repeats = 8 if dtype == torch.float32 else 1
        ratios = [report(kind.__name__, [pair_of(kind, dtype)], repeats) for kind in KINDS]
        print(f"{'geometric mean':38} {statistics.geometric_mean(ratios):5.2f}x")
        for kind in (uniform, an_infinity_in_each_row):
            report(kind.__name__, [pair_of(kind, dtype)], repeats)
    if find_spec("transformers"):
        pairs = training_products()
        report(f"\nGPT-2's {len(pairs)} products", pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, metavar="FOLDER")
    folder = parser.parse_args().save
    save(folder) if folder else main()
