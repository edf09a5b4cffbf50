import copy
import gzip
import json

import pytest
import tidemark
import torch
from torch import nn

import models
from oracle import assert_same, backward_kernels, outcome, plan


def test_the_peak_of_one_layer_is_known_by_hand():
    weight, batch = 256 * 256 * 4, 16 * 256 * 4
    model, x = nn.Linear(256, 256, bias=False), torch.ones(16, 256)
    assert tidemark.measure(model, x).peak_bytes == pytest.approx(2 * weight + batch, abs=16)
    # Gradient, two moments and the update's one temporary.
    assert tidemark.measure(model, x, optimizer="adamw").peak_bytes == pytest.approx(5 * weight + batch, abs=16)


def test_measure_writes_a_trace_with_module_markers(tmp_path):
    tidemark.measure(*models.mlp(), tmp_path / "step.json.gz")
    trace = json.loads(gzip.decompress((tmp_path / "step.json.gz").read_bytes()))
    assert {"nn.Module: 2.1", "aten::addmm", "[memory]"} <= {event.get("name") for event in trace["traceEvents"]}
    assert trace["tidemark"]["resident_bytes"] > 512 * 32 * 4


def test_verify_reports_and_leaves_the_model_alone():
    model, args = models.mlp()
    model(*args).sum().backward()
    tidemark.apply(model.eval(), plan("3"))
    before, gradient, random = copy.deepcopy(model.state_dict()), model[0][0].weight.grad, torch.get_rng_state()
    setup = [["device", "h100"], ["optimizer", "adamw"]]
    report = tidemark.verify(model, args, plan("0", "1", "2", setup=setup, predicted={"peak_bytes": 1 << 20}))
    assert report.identical
    assert report.planned.peak_bytes < report.plain.peak_bytes
    assert report.peak_error == (1 << 20) / report.planned.peak_bytes - 1
    assert all(words in str(report) for words in ("bit-identical", "1.0 MiB", "--device h100"))
    assert_same(model.state_dict(), before)
    assert model[0][0].weight.grad is gradient
    assert torch.equal(torch.get_rng_state(), random)
    assert not model.training
    assert backward_kernels(model.train(), args)["gelu"] == 1


class DiffersInBackward(nn.Linear):
    def forward(self, x):
        return (super().forward(x) * (1 if torch._C._current_graph_task_id() < 0 else 2)).tanh()


def test_verify_notices_changed_training():
    report = tidemark.verify(DiffersInBackward(4, 4), torch.ones(2, 4), plan(""))
    assert report.identical is False
    assert set(report.differences) == {"the gradient of weight", "the gradient of bias"}


@pytest.mark.parametrize("family", ["Llama", "Gemma2", "Cohere", "Granite"])
def test_a_chunked_loss_trains_alike_without_full_logits(family):
    import transformers

    def build():
        torch.manual_seed(0)
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
        config = getattr(transformers, f"{family}Config")(num_hidden_layers=1, vocab_size=4096, **sizes)
        return models.LanguageLoss(getattr(transformers, f"{family}ForCausalLM")(config)), models.tokens(3, 101)

    model, args = build()
    tidemark.apply(model, plan("lm.model.layers.0", loss_chunks=8))
    torch.testing.assert_close(outcome(model, args), outcome(*build()))
    logits = 3 * 101 * 4096 * 4
    assert tidemark.measure(*build()).peak_bytes - tidemark.measure(model, args).peak_bytes > 2 * logits


def test_a_chunked_loss_honours_ignored_labels_and_the_trainers_count():
    model = models.llama()[0].lm
    ids, _ = models.tokens()
    options = {"labels": ids.masked_fill(ids < 50, -100), "num_items_in_batch": torch.tensor(300)}
    expected = model(ids, **options).loss
    tidemark.apply(model, plan(loss_chunks=3))
    result = model(ids, **options)
    torch.testing.assert_close(result.loss, expected)
    assert result.logits is None
    assert model(ids).logits.shape == (2, 64, 256)
