"""Each setup's predicted peak against a real step."""

import json

import pytest
import tidemark
import torch
import transformers
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import models
from oracle import plan
from storages import on_ranks, steady_peak

LAYERS = [f"lm.model.layers.{n}" for n in range(3)]


def close(measured):
    return pytest.approx(measured, rel=0.01)


def wide_llama(batch=2, length=32):
    """Weights outweigh activations, so that the update and the communication decide the peak."""
    torch.manual_seed(0)
    config = models.llama_config(hidden_size=128, intermediate_size=384, vocab_size=512)
    return models.LanguageLoss(transformers.LlamaForCausalLM(config)), models.tokens(batch, length)


def wordy(family):
    """Logits outweigh all else."""
    torch.manual_seed(0)
    if family == "gpt2":
        config = transformers.GPT2Config(n_layer=1, n_embd=32, n_head=2, vocab_size=4096)
        model = transformers.GPT2LMHeadModel(config)
    elif family == "gemma2":
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 2}
        config = transformers.Gemma2Config(num_hidden_layers=1, vocab_size=4096, head_dim=16, **sizes)
        model = transformers.Gemma2ForCausalLM(config)
    else:
        model = transformers.LlamaForCausalLM(models.llama_config(num_hidden_layers=1, vocab_size=4096))
    return models.LanguageLoss(model), models.tokens(4, 128)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return tidemark.capture(*wide_llama(), tmp_path_factory.mktemp("setups") / "llama.pt2")


@pytest.mark.parametrize("optimizer", ["sgd", "sgd-momentum", "adamw", "adamw-for-loop", "adamw-fused", "adafactor"])
def test_optimizers(command, graph, optimizer):
    measured = tidemark.measure(*wide_llama(2, 4), optimizer=optimizer)
    predicted = command("analyze", graph, "--dim=sequence=4", optimizer=optimizer)
    assert predicted["peak_bytes"] == close(measured.peak_bytes)


@pytest.mark.parametrize(("batch", "length"), [(1, 200), (7, 48)])
def test_resized_graph(command, graph, batch, length):
    measured = tidemark.measure(*wide_llama(batch, length), optimizer="adamw").peak_bytes
    for sizes in ([f"--dim=batch={batch}", f"--dim=sequence={length}"], [f"--input=ids={batch}x{length}"]):
        assert command("analyze", graph, *sizes, optimizer="adamw")["peak_bytes"] == close(measured)


def test_a_batch_of_one_can_grow(command, tmp_path):
    file = tidemark.capture(*wide_llama(1, 96), tmp_path / "single.pt2")
    for batch, options in ((1, []), (5, ["--dim=batch=5"])):
        measured = tidemark.measure(*wide_llama(batch, 96)).peak_bytes
        assert command("analyze", file, *options)["peak_bytes"] == close(measured)


def test_fit_and_advise_hold_in_a_real_step(command, graph, tmp_path):
    budget, file = 12_000_000, tmp_path / "plan.json"

    def peak(batch, the_plan):
        model, args = wide_llama(batch)
        tidemark.apply(model, the_plan)
        return tidemark.measure(model, args).peak_bytes

    largest = command("fit", graph, f"--budget={budget}", "-o", file)["largest"]
    plain, checkpointed = largest["plain"]["size"], largest["checkpointed"]["size"]
    assert peak(plain, plan()) <= budget < peak(plain + 1, plan())
    assert checkpointed > 2 * plain
    assert peak(checkpointed, file) == close(largest["checkpointed"]["peak_bytes"])

    lines = command("advise", graph, f"--budget={budget}", f"--dim=batch={2 * plain}")["advice"]
    chunked = next(line for line in lines if line["options"] == [["loss-chunks", "8"]])
    assert peak(2 * plain, plan(loss_chunks=8)) == close(chunked["peak_bytes"])


@pytest.mark.parametrize("length", [4, 128])
def test_pure_bf16(command, graph, length):
    model, args = wide_llama(2, length)
    measured = tidemark.measure(model.bfloat16(), args, optimizer="adamw").peak_bytes
    predicted = command("analyze", graph, f"--dim=sequence={length}", "--precision=bf16", optimizer="adamw")
    assert predicted["peak_bytes"] == close(measured)


@pytest.mark.parametrize("frozen", [("embed", "layers.0", "layers.1"), ("mlp",), ("proj", "lm_head")])
def test_frozen_layers(command, graph, frozen):
    model, args = wide_llama(2, 128)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not any(part in name for part in frozen))
    measured = tidemark.measure(model, args, optimizer="adamw").peak_bytes
    options = [f"--freeze={part}" for part in frozen]
    predicted = command("analyze", graph, "--dim=sequence=128", *options, optimizer="adamw")
    assert predicted["peak_bytes"] == close(measured)


class Lora(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.lora_a, self.lora_b = nn.Linear(base.in_features, 4, False), nn.Linear(4, base.out_features, False)

    def forward(self, x):
        return self.base(x) + self.lora_b(self.lora_a(x))


def test_lora_on_frozen_weights(command, tmp_path):
    model, args = wide_llama(2, 16)
    model.requires_grad_(False)
    for layer in model.lm.model.layers:
        layer.self_attn.q_proj, layer.self_attn.v_proj = Lora(layer.self_attn.q_proj), Lora(layer.self_attn.v_proj)
    file = tidemark.capture(model, args, tmp_path / "lora.pt2", dynamic=False)
    measured = tidemark.measure(model, args, optimizer="adamw").peak_bytes
    assert command("analyze", file, optimizer="adamw")["peak_bytes"] == close(measured)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2"])
def test_chunked_loss(command, tmp_path, family):
    file = tidemark.capture(*wordy(family), tmp_path / "model.pt2", dynamic=False)
    whole = command("analyze", file)
    for chunks, autocast in ((1, None), (3, None), (8, None), (4, torch.bfloat16)):
        (tmp_path / "plan.json").write_text(json.dumps(plan(loss_chunks=chunks)))
        model, args = wordy(family)
        tidemark.apply(model, tmp_path / "plan.json")
        measured = tidemark.measure(model, args, autocast=autocast).peak_bytes
        precision = "--precision=" + ("autocast-bf16" if autocast else "as-exported")
        predicted = command("analyze", file, "--plan", tmp_path / "plan.json", precision)
        assert predicted["peak_bytes"] == close(measured), chunks
        head = 2 * args[0].numel() * model.lm.lm_head.weight.numel()
        assert predicted["matrix_flops"] == whole["matrix_flops"] | {"recomputed": head}
        assert predicted["seconds"]["recomputed"] > 0


def peak_on_rank(shard, length, the_plan):
    model, args = wide_llama(2, length)
    tidemark.apply(model, the_plan)
    if shard == "ddp":
        model = nn.parallel.DistributedDataParallel(model)
    else:
        for module in (*model.lm.model.layers, model):
            fully_shard(module, mesh=init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, foreach=True)

    def step():
        model(*args).backward()
        optimizer.step()
        optimizer.zero_grad()

    return steady_peak(step)


RUNS = [(shard, *case) for shard in ("ddp", "zero3") for case in ((8, plan()), (128, plan()), (128, plan(*LAYERS)))]


def test_ddp_and_fsdp_in_two_processes(command, graph, tmp_path):
    sharded = ["--shard=zero3", "--ranks=2", "--dim=sequence=128", "--budget=90%", "-o", tmp_path / "best.json"]
    command("plan", graph, *sharded, optimizer="sgd-momentum")
    best = json.loads((tmp_path / "best.json").read_text())
    assert best["drop"]
    runs = [*RUNS, ("zero3", 128, best)]
    predicted = []
    for shard, length, the_plan in runs:
        (tmp_path / "plan.json").write_text(json.dumps(the_plan))
        options = [f"--shard={shard}", "--ranks=2", f"--dim=sequence={length}", "--plan", tmp_path / "plan.json"]
        predicted.append(command("analyze", graph, *options, optimizer="sgd-momentum")["peak_bytes"])
    for measured in on_ranks(2, tmp_path, peak_on_rank, runs):
        assert predicted == pytest.approx(measured, rel=0.02)
