"""ONNX models, written as protocol buffers directly so that the benchmark needs no package."""

import random
import struct
from pathlib import Path

FLOAT, INT64 = 1, 7
BATCH, TOKENS, WIDTH, HEADS = 8, 512, 768, 12


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, *values: int | str | bytes) -> bytes:
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
        else:
            body = value.encode() if isinstance(value, str) else value
            encoded += [varint(number << 3 | 2), varint(len(body)), body]
    return b"".join(encoded)


class Model:
    def __init__(self, *, named: bool, weights_inside: bool = False) -> None:
        self.named, self.weights_inside = named, weights_inside
        self.nodes: list[bytes] = []
        self.tensors: list[bytes] = []
        self.module = ""

    def tensor(self, dims: list[int], dtype: int, data: bytes) -> str:
        name = f"w{len(self.tensors)}"
        self.tensors.append(field(5, field(1, *dims) + field(2, dtype) + field(8, name) + data))
        return name

    def weight(self, rows: int, *columns: int) -> str:
        if self.weights_inside:
            return self.tensor([rows, *columns], FLOAT, field(9, bytes(4 * rows * (columns or [1])[0])))
        return self.tensor([rows, *columns], FLOAT, field(13, field(1, "location") + field(2, "absent")) + field(14, 1))

    def apply(self, op: str, *inputs: str, perm: tuple[int, ...] = ()) -> str:
        name = f"{self.module}/{op}_{len(self.nodes)}" if self.named else f"n{len(self.nodes)}"
        attribute = field(5, field(1, "perm") + field(8, *perm) + field(20, 7)) if perm else b""
        self.nodes.append(field(1, field(1, *inputs) + field(2, name) + field(3, name) + field(4, op) + attribute))
        return name

    def reshape(self, source: str, *sizes: int) -> str:
        shape = self.tensor([len(sizes)], INT64, field(9, struct.pack(f"<{len(sizes)}q", *sizes)))
        return self.apply("Reshape", source, shape)

    def linear(self, source: str, rows: int, columns: int) -> str:
        return self.apply("Add", self.apply("MatMul", source, self.weight(rows, columns)), self.weight(columns))

    def attention(self, x: str) -> str:
        def heads(perm: tuple[int, ...]) -> str:
            split = self.reshape(self.linear(x, WIDTH, WIDTH), BATCH, TOKENS, HEADS, WIDTH // HEADS)
            return self.apply("Transpose", split, perm=perm)

        scores = self.apply("Softmax", self.apply("MatMul", heads((0, 2, 1, 3)), heads((0, 2, 3, 1))))
        mixed = self.apply("Transpose", self.apply("MatMul", scores, heads((0, 2, 1, 3))), perm=(0, 2, 1, 3))
        return self.linear(self.reshape(mixed, BATCH, TOKENS, WIDTH), WIDTH, WIDTH)

    def perceptron(self, x: str, hidden: int = 4 * WIDTH, activation: str = "Gelu") -> str:
        return self.linear(self.apply(activation, self.linear(x, WIDTH, hidden)), hidden, WIDTH)

    def residual(self, x: str, branch: str) -> str:
        return self.apply("LayerNormalization", self.apply("Add", x, branch), self.weight(WIDTH), self.weight(WIDTH))

    def write(self, target: Path, output: str) -> None:
        shape = field(1, *(field(1, size) for size in (BATCH, TOKENS, WIDTH)))
        described = field(2, field(1, field(1, FLOAT) + field(2, shape)))
        ends = [field(11, field(1, "x") + described), field(12, field(1, output) + described)]
        graph = b"".join(self.nodes + self.tensors + ends)
        target.write_bytes(field(1, 9) + field(7, graph) + field(8, field(2, 20)))


def encoder(target: Path, operators: int, *, weights_inside: bool = False) -> None:
    """Layers as wide as BERT-base's: 28 operators and 28 MB of weights each."""
    model, x, layer = Model(named=True, weights_inside=weights_inside), "x", 0
    while len(model.nodes) < operators:
        for part in (model.attention, model.perceptron):
            model.module = f"/layers.{layer}/{part.__name__}"
            x = model.residual(x, part(x))
        layer += 1
    model.write(target, x)


def flat(target: Path, operators: int) -> None:
    """Blocks of several kinds in a seeded order, with no names that would give a module tree."""
    model, x, dice = Model(named=False), "x", random.Random(1)
    while len(model.nodes) < operators:
        if dice.random() < 0.3:
            x = model.residual(x, model.attention(x))
        else:
            x = model.residual(x, model.perceptron(x, 256 << dice.randrange(4), dice.choice(["Gelu", "Relu", "Tanh"])))
    model.write(target, x)
