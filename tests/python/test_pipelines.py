"""Real pipelines of PyTorch's own, in four processes that meet through a file."""

from dataclasses import dataclass
from functools import partial

import pytest
import tidemark
import torch
from torch import nn
from torch.distributed import pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn import functional

from oracle import assert_same
from storages import local_copies, on_ranks, profiled_peak

PROCESSES, LAYERS, WIDTH, HEAD, WORDS, BATCH, LENGTH = 4, 8, 64, 16, 256, 2, 128
SCHEDULES = {"1f1b": pipelining.Schedule1F1B, "gpipe": pipelining.ScheduleGPipe}


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH, bias=False), nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def attend(self, x):
        heads = (part(x).unflatten(2, (-1, HEAD)).transpose(1, 2) for part in (self.query, self.key, self.value))
        return self.out(functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2))

    def forward(self, x):
        x = x + self.attend(self.first(x))
        return x + self.down(functional.gelu(self.up(self.second(x))))


def loss_of(logits, targets):
    return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


class Decoder(nn.Module):
    """A stage is this with the other stages' modules taken out, as in torchtitan."""

    def __init__(self, layers=range(LAYERS)):
        super().__init__()
        torch.manual_seed(layers[0])
        self.embed = nn.Embedding(WORDS, WIDTH) if layers[0] == 0 else None
        self.layers = nn.ModuleDict({str(number): Layer() for number in layers})
        self.head = nn.Linear(WIDTH, WORDS, bias=False) if layers[-1] == LAYERS - 1 else None

    def forward(self, x, targets=None):
        x = self.embed(x) if self.embed else x
        for layer in self.layers.values():
            x = layer(x)
        x = self.head(x) if self.head else x
        return x if targets is None else (loss_of(x, targets), x)


@dataclass
class Layout:
    schedule: str
    micro_batches: int
    layers: tuple[int, ...]
    tensor: int = 1
    shards: int = 1
    replicas: int = 1

    @property
    def pipeline(self):
        return PROCESSES // (self.tensor * self.shards * self.replicas)

    def options(self):
        words = [f"--ranks={PROCESSES}", f"--accumulate={self.micro_batches}", f"--replicas={self.replicas}"]
        words += [f"--pipeline-parallel={self.pipeline}", f"--schedule={self.schedule}"]
        words += [f"--stage-layers={','.join(map(str, self.layers))}", "--shard=zero3" if self.shards > 1 else ""]
        words += [f"--tensor-parallel={self.tensor}", "--tensor-split=none"] * (self.tensor > 1)
        return list(filter(None, words))


LAYOUTS = [
    Layout("1f1b", 6, (2, 2, 2, 2)),
    Layout("gpipe", 4, (1, 2, 3, 2)),
    Layout("interleaved", 8, (1,) * 8),
    Layout("1f1b", 4, (4, 4), shards=2),
    Layout("interleaved", 2, (2, 2, 2, 2), shards=2),
    Layout("1f1b", 1, (8,), shards=2, replicas=2),
    Layout("1f1b", 4, (4, 4), tensor=2),
]


def stage_model(layout, mesh, index, the_plan):
    first = sum(layout.layers[:index])
    model = Decoder(range(first, first + layout.layers[index]))
    if the_plan:
        tidemark.apply(model, the_plan, stage=index if layout.pipeline > 1 else None)
    if layout.tensor > 1:
        ends = {
            "embed": RowwiseParallel(input_layouts=Replicate()),
            "head": ColwiseParallel(output_layouts=Replicate()),
        }
        parallelize_module(model, mesh["tensor"], {name: style for name, style in ends.items() if getattr(model, name)})
    for layer in model.layers.values() if layout.tensor > 1 else ():
        columns = {name: ColwiseParallel() for name in ("query", "key", "value", "up")}
        parallelize_module(layer, mesh["tensor"], {**columns, "out": RowwiseParallel(), "down": RowwiseParallel()})
    data = mesh["replica", "shard"] if layout.replicas > 1 else mesh["shard"]
    for layer in model.layers.values() if layout.shards > 1 else ():
        fully_shard(layer, mesh=data, reshard_after_forward=layout.pipeline == 1)
    return fully_shard(model, mesh=data, reshard_after_forward=False) if layout.shards > 1 else model


def backward_of(loss, _logits):
    loss.backward()


def passes_of(layout, mesh, models, words):
    if layout.pipeline == 1:
        return lambda: backward_of(*models[0](words, words))
    group, count = mesh["pipeline"].get_group(), len(layout.layers)
    stages = [
        pipelining.PipelineStage(model, at, count, torch.device("cpu"), group=group) for at, model in models.items()
    ]
    if layout.schedule == "interleaved":
        schedule = pipelining.ScheduleInterleaved1F1B(stages, layout.micro_batches, loss_of)
    else:
        schedule = SCHEDULES[layout.schedule](stages[0], layout.micro_batches, loss_of)
    return lambda: schedule.step(*[words] * (0 in models), target=words, return_outputs=False)


def train(layout, mesh, the_plan):
    words = torch.randint(WORDS, (layout.micro_batches * BATCH, LENGTH), generator=torch.Generator().manual_seed(0))
    own = range(mesh["pipeline"].get_local_rank(), len(layout.layers), layout.pipeline)
    models = {index: stage_model(layout, mesh, index, the_plan) for index in own}
    parameters = dict(nn.ModuleList(models.values()).named_parameters())
    kinds = {type(each) for each in parameters.values()}  # One foreach call cannot take both tensors and DTensors.
    groups = [{"params": [each for each in parameters.values() if type(each) is kind]} for kind in kinds]
    optimizer = torch.optim.AdamW(groups, foreach=True)
    run_passes = passes_of(layout, mesh, models, words)
    for _ in range(2):
        optimizer.zero_grad()
        with torch.profiler.record_function("step"):
            run_passes()
            optimizer.step()
    return local_copies(parameters.items())


def peaks_of(layout, the_plan):
    sizes = (layout.pipeline, layout.replicas, layout.shards, layout.tensor)
    mesh = init_device_mesh("cpu", sizes, mesh_dim_names=("pipeline", "replica", "shard", "tensor"))
    plain, expected = profiled_peak(partial(train, layout, mesh, None))
    planned, got = profiled_peak(partial(train, layout, mesh, the_plan))
    assert_same(got, expected)
    return plain, planned


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    words = torch.zeros(BATCH, LENGTH, dtype=torch.long)
    return tidemark.capture(Decoder(), (words, words), tmp_path_factory.mktemp("graph") / "model.pt2", dynamic=False)


def test_each_rank_peaks_as_predicted_and_plans_change_no_bit(graph, command, tmp_path):
    plans = [tmp_path / f"plan{number}.json" for number in range(len(LAYOUTS))]
    predicted = [
        [
            command("analyze", graph, *layout.options(), optimizer="adamw"),
            command("plan", graph, *layout.options(), "--budget=75%", "-o", file, optimizer="adamw"),
        ]
        for layout, file in zip(LAYOUTS, plans, strict=True)
    ]
    for rank, measured in enumerate(on_ranks(PROCESSES, tmp_path, peaks_of, list(zip(LAYOUTS, plans, strict=True)))):
        for layout, answers, peaks in zip(LAYOUTS, predicted, measured, strict=True):
            stages = (answer.get("pipeline", {"ranks": [answer]})["ranks"] for answer in answers)
            got = [each[rank * layout.pipeline // PROCESSES]["peak_bytes"] for each in stages]
            assert got == pytest.approx(peaks, rel=0.03), (rank, layout)


def test_a_stage_that_is_not_the_plans_is_refused(graph, command, tmp_path):
    file = tmp_path / "plan.json"
    command("plan", graph, "--pipeline-parallel=2", "--accumulate=4", "--budget=60%", "-o", file)
    renumbered = Decoder(range(4, 8))
    renumbered.layers = nn.ModuleList(renumbered.layers.values())
    for model, stage, words in (
        (renumbered, 1, "keep each layer's name"),
        (Decoder(range(3)), 0, "layers.3"),
        (Decoder(range(4)), 2, "no stage 2"),
        (Decoder(range(4)), None, "stage="),
    ):
        with pytest.raises(tidemark.PlanError, match=words):
            tidemark.apply(model, file, stage=stage)
