"""What capture notes for the compiler, beside what Dynamo does."""

import logging

import pytest
import tidemark
import torch
import transformers
from torch import nn

from archive import Archive


def notes(model, path, name, **inputs):
    return [op for op in Archive(tidemark.capture(model, (), path, inputs)).ops if name in str(op["arguments"])]


def traced(model, **inputs):
    graphs = []
    torch.compiler.reset()
    torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)(**inputs)
    return graphs


class Interrupted(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.first, self.second, self.between = nn.Linear(8, 8), nn.Linear(8, 8), between

    def forward(self, x):
        hidden = self.first(x)
        self.between(hidden)
        return self.second(hidden)


def check_unless_compiled(hidden):
    if not torch.compiler.is_compiling() and hidden.isnan().any():
        raise ValueError


@pytest.mark.parametrize(
    "between",
    [
        lambda hidden: hidden.shape[0] > 1,
        lambda hidden: 1 if hidden.sum() > 0 else 2,
        lambda hidden: print("here"),
        lambda hidden: logging.getLogger("model").debug("here"),
        check_unless_compiled,
    ],
    ids=["size", "value", "print", "log", "guarded"],
)
def test_graphs_end_where_dynamo_ends_them(between, tmp_path):
    model, x = Interrupted(between), torch.randn(4, 8)
    is_whole = any(sum("linear" in str(node.target) for node in g.graph.nodes) == 2 for g in traced(model, x=x))
    assert len(notes(model, tmp_path / "model.pt2", "breaks_graph", x=x)) == (0 if is_whole else 1)


@pytest.mark.parametrize("kind", ["llama", "bert", "vit"])
def test_attention_is_masked_where_the_compiled_one_is(kind, tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.AutoConfig.for_model(kind, vocab_size=16, image_size=32, use_cache=False, **sizes)
    model = transformers.AutoModel.from_config(config).train()
    ids = torch.ones(2, 8, dtype=torch.long)
    inputs = {"pixel_values": torch.randn(2, 3, 32, 32)} if kind == "vit" else {"input_ids": ids}
    calls = [node for g in traced(model, **inputs) for node in g.graph.nodes if "scaled_dot" in str(node.target)]
    masked = [call for call in calls if call.kwargs.get("attn_mask") is not None]
    assert len(calls) == 1
    assert len(notes(model, tmp_path / "model.pt2", "masked_when_compiled", **inputs)) == len(masked)
