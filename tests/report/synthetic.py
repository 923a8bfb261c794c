"""Made-up runs for the report's tests. Nothing here was measured."""

import itertools
import math
import random
import zlib

from gemmlab.model import Cpu, Gpu, Machine
from gemmlab.records.format import (
    ExperimentInfo,
    KernelInfo,
    Manifest,
    Measurement,
    Record,
    Roofs,
    Settings,
)
from gemmlab.records.store import Run

CPU = Cpu("Test CPU", "AVX-512", 16, 128)
GPU = Gpu("Test GPU", "9.0", 132, 80, 50 * 2**20, 1980, 3352.0)
MACHINE = Machine(CPU, GPU, {"cc": "13.2", "numpy": "2.4"})
ROOFS = [
    Roofs(
        fingerprint="",
        device="cpu",
        machine=MACHINE,
        gbytes_per_s=120,
        gflops={"float32": 2400, "int32": 800},
    ),
    Roofs(
        fingerprint="",
        device="gpu",
        machine=MACHINE,
        gbytes_per_s=3000,
        gflops={"float32": 62e3, "int32": 31e3},
        tensor_gflops={"tf32": 400e3, "float16": 760e3, "bfloat16": 790e3, "int8": 1400e3},
    ),
]


def kernel(
    name,
    rate=100.0,
    *,
    params=None,
    scope="device",
    tensor_cores=False,
    factors=None,
    text="A kernel.\n\nIt is made up.",
):
    """`rate` is in GFLOP/s or GB/s, a status, or a function of the shape and the params that gives either."""
    device = "cpu" if name.startswith(("cpu", "omp")) else "gpu"
    info = KernelInfo(
        name,
        device,
        scope,
        tensor_cores,
        params or {},
        text,
        "0123abcd",
        {f"{name}.c": f"// {text}\nint x;\n"},
        factors=factors,
        runtime={"cl": "opencl", "sycl": "sycl"}.get(
            name.partition("_")[0], "cuda" if device == "gpu" else "cpu"
        ),
    )
    return info, rate if callable(rate) else lambda shape, params: rate


def experiment(
    name,
    kernels,
    shapes=(256,),
    *,
    operation="matmul",
    dtype="float32",
    transpose="none",
    baseline=None,
    sweep=None,
    rounds=1,
    noise=0.01,
    detail="the reason",
    doubtful=(),
):
    """`doubtful` names the kernels whose times get a warning."""
    sweep = sweep or {}
    shapes = [
        (shape,) * (3 if operation == "matmul" else 2) if isinstance(shape, int) else shape
        for shape in shapes
    ]
    rounded = operation == "matmul" and "int" not in dtype
    generator = random.Random(name)

    def measure(info, rate_of, shape, point):
        m, n, k = (*shape, 0)[:3]
        flops, size = (2 * m * n * k, 4 * (m * k + k * n + m * n)) if k else (m * n, 12 * m * n)
        params = info.defaults | point
        case = {
            "dtype": dtype,
            "transpose": transpose,
            "shape": shape,
            "point": point,
            "params": params,
            "flops": flops,
            "bytes": size,
        }
        rate = rate_of(shape, params)
        if isinstance(rate, str):
            return Measurement(
                **case, status=rate, detail=detail, checksum="0x0000dead" if rate == "wrong" else None
            )
        seconds = (flops if k else size) / rate / 1e9 * generator.gauss(1, noise)
        return Measurement(
            **case,
            status="ok",
            warnings=[detail] * (info.name in doubtful),
            checksum=f"0x{zlib.crc32(repr(shape).encode()):08x}",
            input_checksum="0x00000001",
            error=generator.uniform(0.5, 6) * (300 if info.factors else 1) if rounded else None,
            error_limit=32 + 2**15 * bool(info.factors) if rounded else None,
            conformance_shapes=[(1,) * len(shape), (3,) * len(shape)],
            clock="events" if (info.device, info.scope) == ("gpu", "device") else "wall",
            samples=[seconds * generator.gauss(1, noise) for _ in range(9)],
        )

    def points(info):
        own = {param: values for param, values in sweep.items() if param in info.defaults or param == "align"}
        return [dict(zip(own, values, strict=True)) for values in itertools.product(*own.values())]

    records = [
        Record(
            gemmlab="0.1.0",
            created="2026-01-02T03:04:05Z",
            fingerprint="",
            experiment=name,
            operation=operation,
            round=number,
            kernel=info,
            machine=MACHINE,
            settings=Settings(seed=7, threads=16, timeout=60, budget=2),
            measurements=[measure(info, rate, shape, point) for shape in shapes for point in points(info)],
        )
        for number in range(1, rounds + 1)
        for info, rate in kernels
    ]
    return ExperimentInfo(name, operation, dtype, baseline, sweep, transpose), records


def run(*experiments, machine="testbox", roofs=ROOFS):
    infos = [info for info, _ in experiments]
    manifest = Manifest(
        machine=machine, command="gemmlab run", config={"machine": machine}, experiments=infos, records=[]
    )
    return Run(manifest, [record for _, records in experiments for record in records], roofs)


def portable_run():
    rates = {"omp": 20.0, "gpu": 5000.0, "cl": 4000.0, "sycl": "skipped"}
    kernels = [
        kernel(f"{model}_{each}", rates[model])
        for model in rates
        for each in ("naive", "transposed", "tiled")
    ]
    return run(experiment("portable", kernels, dtype="int32", baseline="omp_naive"), roofs=[])


def rising(peak, half=500):
    """A rate that reaches half its peak at size `half`."""
    return lambda shape, params: peak / (1 + half**2 / math.prod(shape) ** (2 / len(shape)))


def blocks(shape, params):
    threads = params["MB"] * params["NB"]
    return (
        "skipped" if threads > 1024 else 2700 * min(1, 0.12 * params["MB"] ** 0.6) * threads / (threads + 24)
    )


def streams(shape, params):
    return {"gpu_tiled": 6000, "gpu_uncoalesced": 400, "gpu_cublas": 19000}[params["MULTIPLY"]] * (
        1.4 - 0.4 / params["CHUNKS"]
    )


def typical_run(*names):
    """Experiments of every sort that the figures are chosen for, or those with `names`."""
    on_cpu = {
        "cpu_naive": 0.6,
        "cpu_transposed": 2.5,
        "omp_naive": 9,
        "omp_transposed": 38,
        "omp_packed": 1500,
        "cpu_numpy": 1400,
    }
    on_gpu = {
        "gpu_uncoalesced": 500,
        "gpu_naive": 6100,
        "gpu_transposed": 520,
        "gpu_tiled": 9220,
        "gpu_padded": 9230,
        "gpu_tiled_transposed": 8000,
        "gpu_registers": 42000,
        "gpu_cublas": 51500,
        "gpu_cupy": 51000,
    }
    cpu = [kernel(name, rising(peak, peak / 5)) for name, peak in on_cpu.items()]
    gpu = [kernel(name, rising(peak, 3 * peak**0.5)) for name, peak in on_gpu.items()]
    gpu.append(kernel("gpu_split", rising(190e3, 1500), tensor_cores=True))
    padded = kernel(
        "gpu_tiled_transposed", lambda shape, params: 2500 + 5500 * params["PAD"], params={"PAD": 1}
    )
    streamed = [
        kernel("stream_serial", 19500, scope="host"),
        kernel("stream_buffered", streams, params={"CHUNKS": 4, "MULTIPLY": "gpu_tiled"}, scope="host"),
    ]
    tiled = [kernel("gpu_naive", blocks, params={"MB": 8, "NB": 8}), kernel("gpu_cupy", 2497)]
    aligned = [
        kernel("gpu_naive", lambda shape, params: 1100 + 20 * math.log2(params["align"])),
        kernel("gpu_cupy", 1900),
        kernel("omp_naive", 95),
    ]
    skinny = [
        (1760, 16, 1760),
        (2560, 64, 2560),
        (1760, 7133, 1760),
        (5124, 9124, 2560),
        (35, 8457, 4096),
        (512, 8, 500000),
        (7680, 1, 2560),
        (1024, 700, 512),
        (35, 700, 2048),
        (64, 1, 1216),
    ]
    experiments = [
        experiment(
            "ladder",
            cpu + gpu,
            [128, 256, 512, 640, (1000, 700, 513)],
            baseline="gpu_cublas",
            doubtful=["omp_naive"],
        ),
        experiment("cpu_ladder", cpu[3:], [512, 1024, 2048], baseline="cpu_numpy", noise=0.08),
        experiment("gpu_ladder", gpu, [1024, 2048, 4096, 4097, 8192], baseline="gpu_cublas"),
        experiment("int32", cpu + gpu[:4], [640], dtype="int32", baseline="cpu_numpy"),
        experiment("padding", [*gpu[3:5], padded], [4096], baseline="gpu_tiled", sweep={"PAD": [0, 1]}),
        experiment(
            "streams",
            streamed,
            [4096],
            baseline="stream_serial",
            sweep={"CHUNKS": [1, 2, 4, 8, 16], "MULTIPLY": ["gpu_uncoalesced", "gpu_tiled", "gpu_cublas"]},
        ),
        experiment(
            "blocks",
            tiled,
            [8000],
            operation="add",
            baseline="gpu_cupy",
            sweep={"MB": [1, 4, 8, 32, 128, 512], "NB": [1, 2, 8, 32, 64]},
        ),
        experiment(
            "alignment",
            aligned,
            [(8001, 8000)],
            operation="add",
            sweep={"align": [4, 16, 32, 128, 256]},
        ),
        experiment("deepbench", gpu[-4:], skinny, baseline="gpu_cublas"),
    ]
    return run(*(each for each in experiments if not names or each[0].name in names))


def narrow_run():
    """A declared precision among full ones, and a model's layers."""
    mixed = [
        kernel("gpu_cublas", rising(52e3)),
        kernel("gpu_cublas_tf32", rising(380e3), tensor_cores=True, factors="tf32"),
        kernel("gpu_split", rising(220e3), tensor_cores=True),
    ]

    def bound(peak, bandwidth):
        return lambda shape, params: 1 / (1 / peak + 1 / (shape[0] * bandwidth))

    narrow = [kernel("gpu_cublas", bound(750e3, 2600)), kernel("gpu_mma", bound(450e3, 900))]
    layers = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
    shapes = [(m, n, k) for n, k in layers for m in (1, 16, 128, 512, 4096)]
    return run(
        experiment("mixed", mixed, [2048, 4096], baseline="gpu_cublas"),
        experiment("llm", narrow, shapes, dtype="bfloat16", transpose="b", baseline="gpu_cublas"),
    )


HOSTILE = r"""=1+1 <img src=x onerror=alert(1)> $\frac{ & % # _a_ ^ ~ | *b* `c` [d](e) \input{f} "g" -->"""


def crowded_run():
    """25 kernels with long names, among them some of each status."""
    names = [f"gpu_kernel_with_a_very_long_descriptive_name_{number}" for number in range(22)]
    kernels = [kernel(name, rising(0.5 * 1.7**number)) for number, name in enumerate(names)]
    kernels += [kernel(f"gpu_{status}_kernel", status) for status in ("wrong", "skipped")]
    kernels[3] = kernel(names[3], lambda shape, params: "timeout" if shape[0] > 600 else 3)
    kernels.append(kernel("stream_host", 5000, scope="host"))
    shapes = [128, 512, 640, (1000, 700, 513), (512, 8, 500000)]
    return run(
        experiment("crowd", kernels, shapes, baseline=names[20], doubtful=names[5:7], noise=0.1, rounds=3)
    )


def swept_run():
    """Sweeps that are large, deep, ragged, or of long names."""

    def rate(shape, params):
        return (
            "wrong"
            if params["A"] == params["B"] == 2
            else 10.0 * params["A"] + params["B"] + len(params["C"])
        )

    deep = [kernel(name, rate, params={"A": 1, "B": 1, "C": "x"}) for name in ("gpu_first", "gpu_second")]
    named = [
        kernel("gpu_named", lambda shape, params: len(params["C"]), params={"C": "x"}),
        kernel("gpu_plain"),
    ]
    words = [f"{'a_long_value_' * count}{count}" for count in range(1, 6)]
    return run(
        experiment("large", deep[:1], sweep={"A": list(range(1, 41)), "B": list(range(1, 31))}),
        experiment(
            "deep",
            deep,
            [256, 512],
            sweep={"A": [1, 2, 4], "B": [1, 2], "C": ["x", "yy"]},
            doubtful=["gpu_second"],
        ),
        experiment("words", named, sweep={"C": words}, baseline="gpu_plain"),
        experiment("sizes", [kernel("cpu_one", rising(50))], range(100, 4100, 100)),
    )


def hostile_run():
    """Every text that a user controls is `HOSTILE`."""
    kernels = [
        kernel(HOSTILE, params={"P": 1, "Q": 1}, text=f"{HOSTILE}\n\n{HOSTILE}"),
        kernel(f"[{HOSTILE}\n\x07", "error"),
        kernel("_plain"),
    ]
    sweep = {"P": [1, 2], "Q": [HOSTILE, "*"]}
    common = {"baseline": HOSTILE, "detail": HOSTILE, "doubtful": [HOSTILE]}
    return run(
        experiment("swept", kernels, sweep=sweep, **common),
        experiment("plain", kernels, [64, 128], **common),
        machine=HOSTILE,
    )


def two_runs():
    """Two machines of one name, an experiment that they share, and one that only shares its name."""
    shapes, kernels = (
        [256, 512, 1024],
        [kernel("cpu_fast", rising(900)), kernel("cpu_slow", 4), kernel("gpu_fast", rising(4e4))],
    )
    laptop = [kernel("cpu_fast", rising(90)), kernel("cpu_slow", 1), kernel("gpu_fast", "skipped")]
    return [
        run(experiment("shared", kernels, shapes, baseline="cpu_fast"), experiment("other", kernels)),
        run(
            experiment("shared", laptop, shapes[:2], baseline="cpu_fast", rounds=5),
            experiment("other", laptop, operation="add"),
        ),
    ]
