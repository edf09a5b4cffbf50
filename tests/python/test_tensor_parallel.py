"""PyTorch's own tensor parallelism in four processes, as torchtitan sets it up."""

import json
from contextlib import nullcontext
from functools import partial

import pytest
import tidemark
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    PrepareModuleInput,
    RowwiseParallel,
    SequenceParallel,
    loss_parallel,
    parallelize_module,
)

from oracle import assert_same, plan
from storages import local_copies, on_ranks, profiled_peak

WIDTH, HEAD, LAYERS = 64, 8, [f"layers.{n}" for n in range(3)]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, n, False) for n in (WIDTH, WIDTH // 2, WIDTH // 2, WIDTH))

    def forward(self, x):
        q, k, v = (layer(x).unflatten(-1, (-1, HEAD)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        return self.out(
            F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2).flatten(2)
        )


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = (
            nn.Linear(WIDTH, 192, False),
            nn.Linear(WIDTH, 192),
            nn.Linear(192, WIDTH, False),
        )

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.attention, self.norm2, self.mlp = (
            nn.LayerNorm(WIDTH),
            Attention(),
            nn.LayerNorm(WIDTH),
            FeedForward(),
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.layers = nn.Embedding(vocabulary, WIDTH), nn.ModuleList(Layer() for _ in LAYERS)
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary, False)

    def forward(self, ids):
        x = self.table(ids)
        for layer in self.layers:
            x = layer(x)
        return F.cross_entropy(self.head(self.norm(x)).flatten(0, 1), ids.flatten())


def tokens(vocabulary):
    """DTensor caches a table's gradient by the shape of the tokens alone, so each vocabulary needs another."""
    return torch.randint(64, (2, 128) if vocabulary == 64 else (4, 64), generator=torch.Generator().manual_seed(3))


def parallelize(model, mesh, split):
    between = Shard(1) if "sequence" in split else Replicate()
    logits = {"use_local_output": False} if "loss" in split else {"output_layouts": Replicate()}
    styles = {
        "table": RowwiseParallel(input_layouts=Replicate(), output_layouts=between),
        "head": ColwiseParallel(input_layouts=between, **logits),
    }
    for block in ("attention", "mlp"):
        styles[f"layers.*.{block}"] = PrepareModuleInput(input_layouts=between, desired_input_layouts=Replicate())
    styles |= {f"layers.*.{name}": ColwiseParallel() for name in ("attention.[qkv]", "mlp.gate", "mlp.up")}
    styles |= {f"layers.*.{name}": RowwiseParallel(output_layouts=between) for name in ("attention.out", "mlp.down")}
    if "sequence" in split:
        styles |= {name: SequenceParallel() for name in ("norm", "layers.*.norm?")}
    parallelize_module(model, mesh, styles)


def train(vocabulary, mesh, split, sharded, the_plan):
    model, ids = Transformer(vocabulary), tokens(vocabulary)
    parallelize(model, mesh["tensor"], split)
    tidemark.apply(model, the_plan)
    for part in (*model.layers, model) if sharded else ():
        fully_shard(part, mesh=mesh["data"])
    for _ in range(4):
        model.zero_grad()
        with torch.profiler.record_function("step"), loss_parallel() if "loss" in split else nullcontext():
            model(ids).backward()
    return local_copies((name, parameter.grad) for name, parameter in model.named_parameters())


def run(vocabulary, degree, split, sharded, plans):
    """The peak under each plan. All must give the gradients of the first."""
    mesh = init_device_mesh("cpu", (4 // degree, degree), mesh_dim_names=("data", "tensor"))
    results = [profiled_peak(partial(train, vocabulary, mesh, split, sharded, each)) for each in plans]
    for _, gradients in results:
        assert_same(gradients, results[0][1])
    return [peak for peak, _ in results]


def test_peaks_and_gradients(command, tmp_path):
    layouts = [
        (64, 2, "none", False),
        (64, 4, "sequence", False),
        (1024, 2, "sequence", False),
        (1024, 4, "loss", False),
        (1024, 2, "sequence-and-loss", False),
        (64, 2, "sequence-and-loss", True),
    ]
    graphs = {
        size: tidemark.capture(Transformer(size), (tokens(size),), tmp_path / f"{size}.pt2") for size in (64, 1024)
    }
    runs, predicted, file = [], [], tmp_path / "plan.json"
    for vocabulary, degree, split, sharded in layouts:
        setup = [graphs[vocabulary], f"--tensor-parallel={degree}", f"--tensor-split={split}"]
        setup += ["--ranks=4", "--shard=zero3"] if sharded else [f"--ranks={degree}"]
        plans = [plan(), plan(*LAYERS)]
        if vocabulary == 64:
            command("plan", *setup, "--budget=70%", "-o", file)
            plans.append(json.loads(file.read_text()))
        runs.append((vocabulary, degree, split, sharded, plans))
        predicted.append([])
        for each in plans:
            file.write_text(json.dumps(each))
            predicted[-1].append(command("analyze", *setup, "--plan", file)["max_allocated_bytes"])
    for rank in on_ranks(4, tmp_path, run, runs):
        for layout, got, measured in zip(layouts, predicted, rank, strict=True):
            assert got == pytest.approx(measured, rel=0.03), layout
