import copy
import inspect
import json
import pickle

import pytest
import tidemark
import torch
import transformers
from torch import nn

import models
from oracle import assert_same, backward_kernels, bytes_left_by, kernel, outcome, plan, span

MIXED = plan(span("0", "1"), "0", drop=[kernel("2", "gelu")])


def snapshot(model):
    return [(type(module), sorted(vars(module))) for module in model.modules()]


def test_undo_restores_the_model():
    model, args = models.mlp()
    before, keys, text = snapshot(model), list(model.state_dict()), repr(model)
    with tidemark.apply(model, MIXED):
        assert (list(model.state_dict()), repr(model)) == (keys, text)
        assert backward_kernels(model, args)["gelu"] > 0
    assert snapshot(model) == before
    assert backward_kernels(model, args)["gelu"] == 0


def test_a_second_plan_replaces_the_first():
    model, args = models.mlp()
    first = tidemark.apply(model, plan("0", "1"))
    tidemark.apply(model, plan("1"))
    first.undo()
    assert backward_kernels(model, args)["gelu"] == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_has_its_own_plan_and_gradients(duplicate):
    model, args = models.mlp()
    tidemark.apply(model, MIXED)
    twin = duplicate(model)
    assert_same(outcome(twin, args), outcome(*models.mlp()))
    assert all(parameter.grad is None for parameter in model.parameters())
    assert backward_kernels(twin, args) == backward_kernels(model, args)
    tidemark.undo(twin)
    assert snapshot(twin) == snapshot(models.mlp()[0])
    assert backward_kernels(model, args)["gelu"] > 0


def test_eval_and_inference():
    (model, args), (plain, _) = models.mlp(), models.mlp()
    tidemark.apply(model, MIXED)
    assert_same(outcome(model.eval(), args), outcome(plain.eval(), args))
    with torch.inference_mode():
        assert torch.equal(model(*args), plain(*args))


def test_a_failed_forward_pass_leaves_nothing_behind():
    model, args = models.mlp()
    tidemark.apply(model, MIXED)
    with pytest.raises(RuntimeError):
        model(torch.ones(2, 5))
    assert_same(outcome(model, args), outcome(*models.mlp()))


def test_transformers_keeps_its_signature_generation_and_saving(tmp_path):
    model = models.llama()[0].lm
    ids, _ = models.tokens(1, 8)
    signature, expected = inspect.signature(model.forward), model.generate(ids, max_new_tokens=3)
    tidemark.apply(model, plan("model.layers.0", drop=[kernel("model.layers.1", "silu")], loss_chunks=2))
    assert inspect.signature(model.forward) == signature
    assert torch.equal(model.generate(ids, max_new_tokens=3), expected)
    model.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["architectures"] == ["LlamaForCausalLM"]
    assert transformers.AutoConfig.from_pretrained(tmp_path).use_cache


def test_a_cache_that_is_asked_for_is_filled_once():
    model = models.llama()[0].lm
    ids, _ = models.tokens(1, 8)
    tidemark.apply(model, plan("model.layers.0"))
    result = model(ids, labels=ids, use_cache=True)
    result.loss.backward()
    assert result.past_key_values.get_seq_length() == 8


def test_a_plan_takes_the_place_of_the_models_own_checkpointing():
    model, args = models.llama()
    model.lm.gradient_checkpointing_enable()
    with tidemark.apply(model, plan("lm.model.layers.0")):
        assert backward_kernels(model, args)["silu"] == 1
    assert backward_kernels(model, args)["silu"] == 3


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (plan("layer1.0", "layer9"), "no module `layer9`"),
        (plan("layer1.0", model={"type": "VGG", "parameters": 5}), "another model"),
        (plan("layer1.0", "relu"), "changes its input in place"),
        (plan(span("conv1", "bn1"), span("bn1", "relu")), "overlap"),
        (plan(span()), "one or more"),
        (plan({"module": "layer1", "call": -1}), "whole number"),
        (plan({"modules": "layer1"}), "unknown field `modules`"),
        (plan(drop=[{"module": "layer1"}]), "`op` is missing"),
        (plan(loss_chunks=4), "causal language model"),
        (plan(version=4), "version 4"),
        ({"recompute": []}, "not a Tidemark plan"),
    ],
)
def test_a_refusal_gives_the_reason_and_changes_nothing(bad, reason):
    model, _ = models.resnet()
    tidemark.apply(model, plan("layer2"))
    before = snapshot(model)
    with pytest.raises(tidemark.PlanError, match=reason):
        tidemark.apply(model, bad)
    assert snapshot(model) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plan_files(tmp_path, encoding):
    model, args = models.mlp()
    file = tmp_path / "plan.json"
    with pytest.raises(tidemark.PlanError, match=r"plan\.json: No such file"):
        tidemark.apply(model, file)
    file.write_text(json.dumps(plan("0"), indent=1)[:-9], encoding)
    with pytest.raises(tidemark.PlanError, match=r"plan\.json: not valid JSON"):
        tidemark.apply(model, file)
    file.write_text(json.dumps(plan("0"), indent=1), encoding, newline="\r\n")
    tidemark.apply(model, file)
    assert backward_kernels(model, args)["gelu"] == 1


@pytest.mark.parametrize(
    ("name", "regions"), [("resnet", ["layer1.0", "layer1.1", "layer2"]), ("llama", ["lm.model.layers.0"])]
)
def test_module_regions_under_torch_compile(name, regions):
    def compiled(the_plan):
        torch.compiler.reset()
        model, args = models.BUILDERS[name]()
        tidemark.apply(model, the_plan)
        model = torch.compile(model, backend="aot_eager", fullgraph=True)
        return outcome(model, args), bytes_left_by(lambda: model(*args))

    (got, held), (expected, plain) = compiled(plan(*regions)), compiled(plan())
    assert_same(got, expected)
    assert held < 0.8 * plain


def test_torch_compile_refuses_what_it_would_leave_out():
    model, args = models.mlp()
    tidemark.apply(model, MIXED)
    torch.compiler.reset()
    with pytest.raises(tidemark.PlanError, match="made for an eager step"):
        torch.compile(model, backend="aot_eager")(*args)


def test_torch_compile_runs_no_side_effect_twice():
    model, args = models.mlp()
    calls = []
    model[1][0].register_forward_hook(lambda *_: calls.append(1))
    tidemark.apply(model, plan("1"))
    torch.compiler.reset()
    torch.compile(model, backend="aot_eager")(*args).sum().backward()
    assert len(calls) == 1


@pytest.mark.parametrize("in_place", [False, True])
def test_layers_that_are_compiled_one_by_one(in_place):
    def compiled(the_plan):
        torch.compiler.reset()
        model, args = models.mlp()
        tidemark.apply(model, the_plan)
        for at, block in enumerate(model):
            if in_place:
                block.compile(backend="aot_eager")
            else:
                model[at] = torch.compile(block, backend="aot_eager")
        return outcome(model, args), bytes_left_by(lambda: model(*args))

    (got, held), (expected, plain) = compiled(plan(*"0123")), compiled(plan())
    assert_same(got, expected)
    assert held < 0.5 * plain


def test_a_container_cannot_be_recomputed():
    with pytest.raises(tidemark.PlanError, match="ModuleList"):
        tidemark.apply(nn.Sequential(nn.ModuleList()), plan("0"))
