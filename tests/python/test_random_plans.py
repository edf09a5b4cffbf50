"""The simulator and the package against each other and against PyTorch, on plans that nobody would choose."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest
import tidemark
import torch

import models
from oracle import assert_same, outcome, plan


@dataclass
class Call:
    name: dict
    children: list = field(default_factory=list)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def call_tree(model, args):
    counts, stack = Counter(), [Call({})]

    def enter(path):
        stack.append(Call({"module": path, "call": counts[path]}))
        stack[-2].children.append(stack[-1])
        counts[path] += 1

    def leave(*_):
        stack.pop()

    for path, module in model.named_modules():
        module.register_forward_pre_hook(lambda *_, path=path: enter(path))
        module.register_forward_hook(leave)
    model(*args)
    return stack[0].children[0]


def name_of(kernel):
    return {key: kernel[key] for key in ("module", "call", "op", "index")}


class Subject:
    def __init__(self, build, folder, command):
        self.build, self.command, self.file = build, command, folder / "plan.json"
        self.graph = tidemark.capture(*build(), folder / "model.pt2")
        self.expected = outcome(*build())
        self.calls = list(call_tree(*build()).walk())
        self.kernels = command("analyze", self.graph, "--list-kernels")["kernels"]

    def analyze(self, candidate, *options):
        self.file.write_text(json.dumps(candidate))
        return self.command("analyze", self.graph, "--plan", self.file, *options, may_refuse=True)

    def random_region(self, draw):
        siblings = draw.choice([call.children for call in self.calls if call.children])
        first = draw.randrange(len(siblings))
        members = siblings[first : first + draw.choice([1, 1, 2, 3])]
        if len(members) == 1:
            return dict(members[0].name)
        # Half of the spans end within their last member, at another depth than they began.
        if members[-1].children and draw.random() < 0.5:
            members[-1] = members[-1].children[0]
        return {"span": [member.name for member in members]}

    def random_plan(self, seed):
        """Grown an element at a time, each staying if the command accepts it."""
        draw, grown = random.Random(seed), plan()

        def offer(elements, element):
            if element not in elements:
                elements.append(element)
                if self.analyze(grown) is None:
                    elements.pop()

        def kernels(flag, count, prefixes=("",)):
            fitting = [k for k in self.kernels if k[flag] and k["module"].startswith(prefixes)]
            return map(name_of, draw.sample(fitting, min(count, len(fitting))))

        for _ in range(draw.randint(2, 9)):
            offer(grown["recompute"], self.random_region(draw))
        for region in grown["recompute"]:
            for kernel in kernels("can_keep", 2, tuple(member["module"] for member in region.get("span", [region]))):
                offer(region.setdefault("keep", []), kernel)
        for kernel in kernels("can_drop", draw.choice([10, 25, 50])):
            offer(grown["drop"], kernel)
        return grown


def elements_of(candidate):
    regions = candidate["recompute"]
    paths = [(at, member["module"]) for at, region in enumerate(regions) for member in region.get("span", [region])]
    found = {
        "module": any("module" in region for region in regions),
        "span": any("span" in region for region in regions),
        "nesting": any(a != b and f"{inner}.".startswith(f"{outer}.") for a, inner in paths for b, outer in paths),
        "keep": any(region.get("keep") for region in regions),
        "drop": bool(candidate["drop"]),
    }
    return {element for element, present in found.items() if present}


@pytest.mark.parametrize("precision", ["as-exported", "autocast-bf16"])
@pytest.mark.parametrize("name", ["llama", "gpt2", "vit"])
def test_every_kernel_that_the_command_names_is_found(name, precision, tmp_path, command):
    """An unmatched name is an error."""
    model, args = models.BUILDERS[name]()
    graph, file, setup = (
        tidemark.capture(model, args, tmp_path / "m.pt2"),
        tmp_path / "plan.json",
        f"--precision={precision}",
    )
    kernels = [
        name_of(kernel)
        for kernel in command("analyze", graph, setup, "--list-kernels")["kernels"]
        if kernel["can_drop"]
    ]
    file.write_text(json.dumps(plan(drop=kernels)))
    tidemark.apply(model, file)
    measured = tidemark.measure(model, args, autocast=None if precision == "as-exported" else torch.bfloat16)
    assert command("analyze", graph, setup, "--plan", file)["peak_bytes"] == pytest.approx(
        measured.peak_bytes, rel=0.02
    )


@pytest.mark.parametrize("name", ["llama", "gpt2", "resnet", "vit"])
def test_random_plans_hold(name, tmp_path, command):
    subject = Subject(models.BUILDERS[name], tmp_path, command)
    used = set()
    for seed in range(8):
        candidate = subject.random_plan(seed)
        used |= elements_of(candidate)
        model, args = subject.build()
        tidemark.apply(model, candidate)
        assert_same(outcome(model, args), subject.expected)
        measured = tidemark.measure(model, args).peak_bytes
        assert subject.analyze(candidate)["peak_bytes"] == pytest.approx(measured, rel=0.02), f"seed {seed}"
    assert used == {"module", "span", "nesting", "keep", "drop"}
