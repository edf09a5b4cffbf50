"""Offloaded tensors, against a stream on which a missing wait gives a wrong gradient."""

import copy
import gc
import json
import random

import pytest
import tidemark
import torch
from tidemark import _offload
from tidemark._command import run_command

import late_stream
import models
import random_modules
from oracle import assert_same, every_kernel, kernel, outcome, plan
from test_random_modules import SEEDS, trained, written_by_hand


@pytest.fixture
def link(monkeypatch):
    return late_stream.install(monkeypatch)


def offloading(base, *entries):
    return base | {"version": 2, "offload": [name | {"during": {"module": during}} for name, during in entries]}


MLP_PLAN = offloading(
    plan("1"), (kernel("0", "matmul"), "2"), (kernel("0", "mul"), "2"), (kernel("2", "batch_norm"), "3")
)


def test_tensors_go_to_the_host_and_come_back(link):
    stream, host = link
    model, args = models.mlp()
    tidemark.apply(model, MLP_PLAN)
    assert_same(outcome(model, args, steps=2), outcome(*models.mlp(), steps=2))
    assert stream.bytes == 2 * 2 * 3 * args[0].nbytes
    gc.collect()
    assert not host.in_use


def test_under_autocast_with_a_copy_of_the_model(link):
    model, args = models.llama()
    layers = [f"lm.model.layers.{number}" for number in range(3)]
    entries = [(kernel(layer, "matmul", index), layers[2]) for layer in layers[:2] for index in range(7)]
    tidemark.apply(model, offloading(plan(drop=[kernel(layers[0], "silu")]), *entries))
    assert_same(outcome(copy.deepcopy(model), args, autocast=True), outcome(*models.llama(), autocast=True))
    assert link[0].bytes > 0


def test_the_real_backend_of_the_cpu_takes_the_same_calls():
    model, args = models.mlp()
    tidemark.apply(model, MLP_PLAN)
    assert_same(outcome(model, args), outcome(*models.mlp()))


@pytest.mark.parametrize("forgotten", ["the wait for the prefetch", "the wait for the kernel"])
def test_the_stream_shows_a_missing_wait(link, monkeypatch, forgotten):
    stream, _ = link
    model, args = models.mlp()
    tidemark.apply(model, MLP_PLAN)
    if forgotten == "the wait for the kernel":
        monkeypatch.setattr(stream, "wait_stream", lambda _: None)
    loss = model(*args).sum()
    if forgotten == "the wait for the prefetch":
        monkeypatch.setattr(_offload._Copy, "wait", lambda _: None)
    loss.backward()
    assert model[0][0].weight.grad.isnan().any()


@pytest.mark.parametrize("loop", ["plain", "meddling"])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_tensors_of_a_random_module(link, seed, loop):
    """With no regard for what the planner would allow: changed in place, kept by Python, or beside any module."""
    try:
        expected = trained(seed, loop=loop)
    except RuntimeError:
        loop, expected = "plain", trained(seed)
    model, args = random_modules.build(seed)
    draw, base = random.Random(seed), written_by_hand(seed, loop)
    # Only the first kernels are the same in every mode.
    kernels = [each for each in every_kernel(model, args) if each not in base["drop"] and each["op"] != "clone"]
    if loop == "meddling":
        in_eval = every_kernel(model.eval(), args)
        kernels = [each for each in kernels if each in in_eval]
    blocks = [f"blocks.{number}" for number in range(len(model.blocks))]
    entries = [(each, draw.choice(blocks)) for each in kernels if draw.random() < 0.7]
    assert_same(trained(seed, offloading(base, *entries), loop), expected)
    assert (link[0].bytes > 0) == bool(entries)


def test_a_write_that_the_dispatcher_does_not_see(link):
    class Meddler(torch.nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.first, self.second = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)

        def forward(self, x):
            hidden = self.first(x)
            result = self.second(hidden)
            hidden.detach().numpy()[:] *= 2
            return result + hidden

    model, args = Meddler(), (torch.ones(4, 8),)
    tidemark.apply(model, offloading(plan(), (kernel("first", "matmul"), "")))
    assert_same(outcome(model, args), outcome(Meddler(), args))


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_the_planners_plans_train_alike_and_have_their_peak(link, program, tmp_path, name):
    def build():
        return models.BUILDERS[name]()[0], models.tokens(48, 96)

    def run(*words):
        return run_command(*words, "--device", card, "--optimizer=none", "--offload=activations", "--json")

    card, file = tmp_path / "card.json", tmp_path / "plan.json"
    rates = {"bytes_per_second": 4e10, "host_link_bytes_per_second": 1e9, "matrix_flops_per_second": {"float32": 1e11}}
    card.write_text(json.dumps({"backend": "cpu", "capacity_bytes": "8 GiB", **rates}))
    graph = tidemark.capture(*build(), tmp_path / "model.pt2", dynamic=False)
    peaks = [point["peak_bytes"] for point in run("frontier", graph)["points"]]
    expected = outcome(*build())
    for budget in (peaks[len(peaks) // 8], peaks[len(peaks) // 2], peaks[-8]):
        predicted = run("plan", graph, "--budget", budget, "-o", file)
        assert json.loads(file.read_text())["offload"]
        model, args = build()
        tidemark.apply(model, file)
        before = link[0].bytes
        assert_same(outcome(model, args), expected)
        assert link[0].bytes - before == 2 * predicted["offload"]["bytes"]
        assert predicted["peak_bytes"] == pytest.approx(tidemark.measure(model, args).peak_bytes, rel=0.01)


def test_version_one_cannot_have_offloads():
    with pytest.raises(tidemark.PlanError, match='needs "version": 2'):
        tidemark.apply(models.mlp()[0], MLP_PLAN | {"version": 1})
