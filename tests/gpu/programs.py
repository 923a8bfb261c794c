"""Time whole PyTorch programs with and without gemmlab.accelerate, by the wall clock, and compare their results.

    python tests/gpu/programs.py results/published/h100-programs.json

It needs transformers. The models are made from its configs, and have their initial weights.
"""

import argparse
import copy
import inspect
import json
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import mean, median

import torch
import transformers as hf
from torch import nn
from torch.nn.functional import cross_entropy

import gemmlab
from gemmlab.library.acceleration import _switch

DEVICE = "cuda"
STEPS = 300


@contextmanager
def unhooked():
    """PyTorch as it is in a program that has never called `accelerate`."""
    if _switch.hooks:
        _switch.hooks.remove()
        _switch.hooks = None
    yield


def made(kind, *arguments, **options):
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return kind(*arguments, **options)


def tokens(*shape):
    return torch.randint(30000, shape, device=DEVICE)


def training(model, loss):
    def step():
        model.zero_grad()
        loss(model).backward()

    return step


def inference(model, x):
    model.eval()
    return torch.no_grad()(lambda: model(x))


def language_model(kind, config, *shape):
    x = tokens(*shape)
    return training(made(kind, config), lambda model: model(input_ids=x, labels=x).loss)


def bert():
    config = hf.BertConfig(
        hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096
    )
    return inference(made(hf.BertModel, config), tokens(32, 256))


def llama():
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 4, "num_key_value_heads": 4}
    return language_model(hf.LlamaForCausalLM, hf.LlamaConfig(**sizes, attn_implementation="eager"), 2, 1024)


def vit():
    x, y = torch.randn(32, 3, 224, 224, device=DEVICE), tokens(32) % 2
    return training(made(hf.ViTForImageClassification, hf.ViTConfig()), lambda model: model(x, labels=y).loss)


def perceptron():
    layers = (each for _ in range(4) for each in (nn.Linear(128, 128), nn.ReLU()))
    return nn.Sequential(*layers).to(DEVICE), torch.randn(32, 128, device=DEVICE)


def small_training():
    model, x = perceptron()
    return training(model, lambda model: model(x).sum())


def gpt2():
    return language_model(hf.GPT2LMHeadModel, hf.GPT2Config(), 8, 1024)


def t5():
    return language_model(hf.T5ForConditionalGeneration, hf.T5Config(decoder_start_token_id=0), 16, 256)


def bert_base():
    return inference(made(hf.BertModel, hf.BertConfig()), tokens(8, 128))


def small():
    return inference(*perceptron())


# Each with its title, and the steps of one sample.
PROGRAMS = {
    gpt2: ("GPT-2, forward and backward, 8 × 1024", 1),
    bert: ("BERT-large, forward, 32 × 256", 1),
    llama: ("Four layers of TinyLlama with unfused attention, forward and backward, 2 × 1024", 1),
    vit: ("ViT-base, forward and backward, 32 images", 1),
    t5: ("T5-small, forward and backward, 16 × 256", 1),
    bert_base: ("BERT-base, forward, 8 × 128", 3),
    small: ("A perceptron of four layers of 128, forward, 32 rows", 100),
    small_training: ("The same, forward and backward", 20),
}


def seconds(step, count=1, wait=True):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    if wait:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def warmed(make):
    step = make()
    for way in (nullcontext, gemmlab.accelerate):
        with way():
            step()
    return step


def compared(step, count):
    """The two take turns, and each sample follows a step that is not timed. Short steps scatter widely."""
    samples = {unhooked: [], gemmlab.accelerate: []}
    for _ in range(3 if count == 1 else 101):
        for way, times in samples.items():
            with way() as acceleration:
                step()
                times.append(1e3 * seconds(step, count))
    theirs, ours = samples.values()
    return {"pytorch_ms": theirs, "ours_ms": ours, "taken": acceleration.taken.total() // (count + 1)}


def host_times():
    """In microseconds, on an idle GPU. The new shapes are near enough to need no other build."""
    times = {"pytorch": [], "accelerated": [], "matmul": [], "new_shape": []}
    for m, n, k in [(2048, 2048, 2048), (8192, 768, 3072), (64, 8192, 8192)]:
        a, bs = made(torch.randn, m, k), [made(torch.randn, k, n - 4 * step) for step in range(12)]

        def of(multiply, factors, a=a):
            return [1e6 * seconds(lambda b=b: multiply(a, b), wait=False) for b in factors]

        with unhooked():
            times["pytorch"] += of(torch.mm, 20 * bs[:2])
        times["matmul"] += of(gemmlab.matmul, 20 * bs[:2])
        with gemmlab.accelerate():
            times["accelerated"] += of(torch.mm, 20 * bs[:2])
            times["new_shape"].append(median(of(torch.mm, bs[2:])))
    return {name: (max if name == "new_shape" else median)(each) for name, each in times.items()}


def next_token_loss(model, x):
    """transformers would take it in float32."""
    return cross_entropy(model(x).logits[:, :-1].flatten(0, 1), x[:, 1:].flatten())


def gradient_errors():
    """Of GPT-2 without dropout: the norm of the difference from float64's gradient, over that one's norm."""
    model, x = made(hf.GPT2LMHeadModel, hf.GPT2Config()).eval(), tokens(8, 1024)
    exact, errors = copy.deepcopy(model).double(), {}
    for row in x:
        (next_token_loss(exact, row[None]) / len(x)).backward()
    for name, way in {"pytorch": nullcontext, "ours": gemmlab.accelerate}.items():
        with way():
            training(model, lambda model: next_token_loss(model, x))()
        pairs = zip(model.parameters(), exact.parameters(), strict=True)
        norms = torch.tensor([[(p.grad - q.grad).norm().item(), q.grad.norm().item()] for p, q in pairs])
        whole, each = norms.norm(dim=0), norms[:, 0] / norms[:, 1]
        errors[name] = {"whole": (whole[0] / whole[1]).item(), "worst_parameter": each.max().item()}
    return errors


def losses():
    """Of a GPT-2 of two layers that learns the bytes of argparse.py, as a mean over each 20 steps."""
    text = torch.tensor(list(inspect.getsource(argparse).encode()), device=DEVICE).unfold(0, 256, 1)
    config = hf.GPT2Config(vocab_size=256, n_embd=768, n_layer=2, bos_token_id=0, eos_token_id=0)
    first, curves = made(hf.GPT2LMHeadModel, config).eval(), {}
    batches = torch.randint(len(text), (STEPS, 16), device=DEVICE)
    for name, way in {"float64": nullcontext, "pytorch": nullcontext, "ours": gemmlab.accelerate}.items():
        model, curve = copy.deepcopy(first).to(torch.float64 if name == "float64" else torch.float32), []
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
        with way() as acceleration:
            for rows in batches:
                optimizer.zero_grad()
                (loss := next_token_loss(model, text[rows])).backward()
                optimizer.step()
                curve.append(loss.detach())
        curves[name] = [mean(each.tolist()) for each in torch.stack(curve).split(20)]
    return curves | {"steps": STEPS, "taken": acceleration.taken.total()}


def main(path):
    versions = {each.__name__: each.__version__ for each in (torch, hf, gemmlab)}
    results = {"gpu": torch.cuda.get_device_name(), "versions": versions, "programs": {}}
    for make, (title, count) in PROGRAMS.items():
        row = results["programs"][make.__name__] = {"title": title, **compared(warmed(make), count)}
        print(f"{title}: {median(row['pytorch_ms']) / median(row['ours_ms']):.2f}x", flush=True)
    for name, measure in {
        "host_us": host_times,
        "gradient_errors": gradient_errors,
        "losses": losses,
    }.items():
        results[name] = measure()
        print(f"{name}: {results[name]}", flush=True)
        Path(path).write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
