"""Seeded graphs that look nothing like a transformer, in Tidemark's JSON."""

import json
import random
from pathlib import Path

ROWS = 4096


class Sketch:
    def __init__(self) -> None:
        self.dice = random.Random(1)
        self.layers: list[dict] = [{"name": "x", "role": "input", "shape": [ROWS, 64]}]
        self.widths = {"x": 64}
        self.operators = 0

    def apply(self, module: str, op: str, inputs: list[str], width: int = 0) -> str:
        name = f"t{self.operators}"
        self.operators += 1
        layer = {"name": name, "op": op, "inputs": inputs, "module": module}
        if op == "cat":
            width = sum(self.widths[each] for each in inputs)
            layer["arguments"] = {"dim": 1}
        self.widths[name] = width or self.widths[inputs[0]]
        self.layers.append(layer | {"shape": [ROWS, self.widths[name]]})
        return name

    def linear(self, module: str, source: str, width: int = 0) -> str:
        width = width or 32 << self.dice.randrange(4)
        weight = f"w{self.operators}"
        self.layers.append({"name": weight, "role": "parameter", "shape": [width, self.widths[source]]})
        return self.apply(module, "linear", [source, weight], width)

    def activation(self, module: str, source: str) -> str:
        return self.apply(module, self.dice.choice(["relu", "relu_", "gelu", "tanh", "silu"]), [source])

    def write(self, target: Path) -> None:
        target.write_text(json.dumps({"format": "tidemark-graph", "version": 1, "layers": self.layers}))


def wide(target: Path, operators: int) -> None:
    """Branches of three operators, all from one tensor and into one concatenation."""
    sketch = Sketch()
    stem = sketch.linear("stem", "x")
    ends: list[str] = []
    while sketch.operators < operators:
        module = f"branches.{len(ends)}"
        ends.append(sketch.linear(module, sketch.activation(module, sketch.linear(module, stem)), 16))
    sketch.linear("head", sketch.apply("head", "cat", ends))
    sketch.write(target)


def deep(target: Path, operators: int) -> None:
    """A row of unequal modules of two operators, with a skip connection from anywhere before in every third or so."""
    sketch = Sketch()
    results = [sketch.linear("stem", "x")]
    while sketch.operators < operators:
        module, source = f"blocks.{len(results)}", results[-1]
        if sketch.dice.random() < 0.3:
            source = sketch.apply(module, "cat", [source, sketch.dice.choice(results)])
        results.append(sketch.activation(module, sketch.linear(module, source)))
    sketch.write(target)


def dense(target: Path, operators: int) -> None:
    """Each module concatenates the last one's result with those of fifteen others, from anywhere before."""
    sketch = Sketch()
    results = [sketch.linear("stem", "x")]
    while sketch.operators < operators:
        module = f"blocks.{len(results)}"
        joined = sketch.apply(module, "cat", [results[-1], *sketch.dice.choices(results, k=15)])
        results.append(sketch.activation(module, sketch.linear(module, joined)))
    sketch.write(target)
