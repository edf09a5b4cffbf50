"""The profiler's verdicts on layouts, reuse, loops and attention, held to what real PyTorch does."""

import csv
import itertools
import json
import random
import subprocess

import pytest
import torch
from torch import fx, nn


def rearrangement(rng, x):
    """A random operator that only moves the elements of a tensor like x."""
    a, b = rng.randrange(-x.dim(), x.dim()), rng.randrange(x.dim())
    start, stop, step = rng.choice([None, 1, -2, -3]), rng.choice([None, -1, 100]), rng.choice([1, 1, 2])
    order = rng.sample(range(x.dim()), x.dim())
    return rng.choice(
        [
            lambda t: t.transpose(a, b),
            lambda t: t.permute(order),
            lambda t: t[(slice(None),) * b + (slice(start, stop, step),)],
            lambda t: t.narrow(a, -1, 1),
            lambda t: t.select(a, -1).unsqueeze(b),
            lambda t: t.unsqueeze(b).expand(*t.shape[:b], 2, *t.shape[b:]),
            lambda t: t.reshape(-1, t.shape[-1]),
            lambda t: t.reshape(t.shape[::-1]),
            lambda t: t.flatten(b),
            lambda t: t.contiguous(),
            lambda t: torch.cat([t, t], a),
        ]
    )


class Rearranging(nn.Module):
    def __init__(self, rng, example):
        super().__init__()
        self.chains = [[] for _ in range(25)]
        for chain in self.chains:
            x = example
            while len(chain) < 6:
                step = rearrangement(rng, x)
                if step(x).numel():
                    chain.append(step)
                    x = step(x)

    def forward(self, start):
        results = []
        for chain in self.chains:
            x = start
            for step in chain:
                x = step(x)
            results.append(x.neg())
        return results


class Tangle(nn.Module):
    """Element-wise operators among views, small late readers, saved tensors and several outputs."""

    def __init__(self, rng):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(6, 6))
        kinds = [
            lambda a, b: a + b,
            lambda a, b: a * b,
            lambda a, b: a.tanh(),
            lambda a, b: a.sin(),
            lambda a, b: -a,
            lambda a, b: a.t(),
            lambda a, b: a + a.t(),
            lambda a, b: a - b[-1:],
        ]
        self.steps = [(rng.choice(kinds), rng.randint(1, 2), rng.randint(1, 4)) for _ in range(60)]

    def forward(self, x):
        made = [x @ self.weight] * 4
        for kind, a, b in self.steps:
            made.append(kind(made[-a], made[-b]))
        return made[-1], made[20], made[40][0]


class Observed(fx.Interpreter):
    """Runs the exported graph for real, and calls `after` with each node and every value so far."""

    def __init__(self, program, after):
        super().__init__(program.module(), garbage_collect_values=False)
        self.after = after

    def run_node(self, node):
        result = super().run_node(node)
        self.after(node, {n.name: value for n, value in self.env.items()} | {node.name: result})
        return result


@pytest.fixture
def exported(tmp_path):
    def export(model, *args):
        program = torch.export.export(model, args)
        torch.export.save(program, tmp_path / "model.pt2")
        return program, tmp_path / "model.pt2"

    return export


@pytest.mark.parametrize("seed", range(3))
def test_views_and_copies_are_those_of_pytorch(seed, exported, command):
    x = torch.randn(4, 6, 5)
    program, file = exported(Rearranging(random.Random(seed), x), x)
    views, copies = set(), {}

    def observe(node, values):
        if node.op != "call_function" or node.name.startswith("neg"):
            return
        storage = values[node.name].untyped_storage()
        if storage.data_ptr() == values[node.all_input_nodes[0].name].untyped_storage().data_ptr():
            views.add(node.name)
        else:
            copies[node.name] = storage.nbytes()

    Observed(program, observe).run(x)
    layout = command("profile", file, "--mode=inference")["buffers"]["layout"]
    assert set(layout["views"]) == views
    assert {copy["op"]: copy["bytes"] for copy in layout["copies"]} == copies
    assert len(copies) > 10 and any(name.startswith("reshape") for name in views)


@pytest.mark.parametrize(("seed", "mode"), list(itertools.product(range(3), ["train", "inference"])))
def test_overwriting_as_the_chains_say_changes_no_result(seed, mode, exported, command):
    model, x = Tangle(random.Random(seed)), torch.randn(6, 6)
    program, file = exported(model, x)
    profile = command("profile", file, f"--mode={mode}")
    kernels = profile["kernels"]
    donors = {
        kernels[taker]["op"]: kernels[donor]["op"]
        for chain in profile["buffers"]["in_place"]["chains"]
        for donor, taker in itertools.pairwise(chain["kernels"])
        if kernels[taker]["phase"] == "forward"
    }

    def overwrite(node, values):
        if node.name in donors:
            values[donors[node.name]].untyped_storage().fill_(255)

    def outcome(outputs):
        if mode == "inference":
            return outputs
        return *outputs, *torch.autograd.grad(sum(output.sum() for output in outputs), model.weight)

    assert len(donors) >= 5
    torch.testing.assert_close(outcome(Observed(program, overwrite).run(x)), outcome(model(x)))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(16, 48)

    def forward(self, x):
        q, k, v = self.project(x).chunk(3, -1)
        return ((q @ k.mT / 4).softmax(-1) @ v).mT.contiguous()


def test_attention_and_a_forced_copy_are_found(exported, command):
    profile = command("profile", exported(Attention(), torch.randn(2, 256, 16))[1])
    best, scores = profile["time"]["suggestions"][0], 2 * 256 * 256 * 4
    assert best["text"].startswith("Use fused attention")
    assert best["held_bytes"] == scores
    # Six matrices are written and read once. Backward reads the softmax twice more, and the last gradient once more.
    assert best["traffic_bytes"] == 15 * scores
    assert [copy["remedy"] for copy in profile["buffers"]["layout"]["copies"]] == ["forced by m_t_1"]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.Linear(8, 8), nn.Linear(8, 2)

    def forward(self, x, state):
        states = [state := torch.tanh(self.cell(state) + x[step]) for step in range(5)]
        return [self.head(each).relu() for each in states]


def test_a_recurrence_is_carried_and_its_heads_are_not(exported, command):
    file = exported(Recurrent(), torch.randn(5, 3, 8), torch.randn(3, 8))[1]
    cell, heads = command("profile", file)["parallelism"]["loops"]
    assert (cell["trips"], cell["carried"], cell["independent"], cell["shares_weights"]) == (5, ["tanh"], False, True)
    assert (heads["trips"], heads["carried"], heads["independent"]) == (5, [], True)


def test_the_exports_say_what_the_json_says(exported, command, program, tmp_path):
    file = exported(Attention(), torch.randn(2, 64, 16))[1]
    schedule = command("schedule", file, "--workers=3", "--scheduler=stealing", "-o", tmp_path / "trace.json")
    slices = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["tid"] - 1 for event in slices] == [task["worker"] for task in schedule["tasks"]]
    ends = [task["end"] * 1e6 for task in schedule["tasks"]]
    assert [event["ts"] + event["dur"] for event in slices] == pytest.approx(ends, abs=1e-3)

    arena = command("allocate", file, "-o", tmp_path / "arena.csv")
    rows = list(csv.DictReader((tmp_path / "arena.csv").read_text().splitlines()))
    assert rows == [{key: str(value) for key, value in buffer.items()} for buffer in arena["buffers"]]

    def status(*words):
        return subprocess.run([program, *map(str, words)], capture_output=True, check=False).returncode

    assert status("profile", file) == status("schedule", file, "--workers=2") == status("allocate", file) == 0
    assert status("allocate", tmp_path / "arena.csv", "--capacity", arena["height_bytes"]) == 0
    assert status("allocate", tmp_path / "arena.csv", "--capacity", "1KiB") == 3
    assert status("allocate", file, "-o", file) == status("schedule", file, "--workers=0") == 2
