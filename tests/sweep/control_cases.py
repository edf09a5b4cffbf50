"""`cond`, `while_loop`, `scan` and `map`: each around one layer, and then in models of other shapes."""

from collections.abc import Callable
from dataclasses import replace

import torch
from case import Case
from layer_cases import around
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.nn import functional as F


def branching(layer: nn.Module, x: Tensor) -> Tensor:
    return torch.cond(x.abs().sum() > 0, lambda x: layer(x).sin(), lambda x: x.cos(), (x,))


def looping(layer: nn.Module, x: Tensor) -> Tensor:
    start = torch.zeros((), dtype=torch.long, device=x.device)
    return while_loop(lambda turn, _: turn < 4, lambda turn, x: (turn + 1, layer(x)), (start, x))[1]


def scanning(layer: nn.Module, x: Tensor) -> Tensor:
    def turn(state: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
        state = layer(state + row)
        return state, state.clone()

    return scan(turn, torch.zeros_like(x[0]), x)[1]


def mapping(layer: nn.Module, x: Tensor) -> Tensor:
    return map_rows(lambda row: layer(row).sin(), x)


class StateSpace(nn.Module):
    """A long scan of element-wise work over several sequences."""

    def __init__(self) -> None:
        super().__init__()
        self.decay, self.drive, self.head = (nn.Linear(96, 96) for _ in range(3))
        self.start = nn.Parameter(torch.zeros(48, 96))

    def forward(self, x: Tensor) -> Tensor:
        def turn(state: Tensor, row: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            state = row[0] * state + row[1]
            return state, state.tanh()

        return self.head(scan(turn, self.start, (self.decay(x).sigmoid(), self.drive(x)))[1])


class GatedCell(nn.Module):
    """A scan with two carried tensors and a weight that is larger than either."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.gates = nn.Linear(32, 256), nn.Linear(64, 256)
        self.start = nn.ParameterList(torch.zeros(80, 64) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        def turn(state: tuple[Tensor, Tensor], row: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
            keep, admit, show, new = (self.gates(state[0]) + row).chunk(4, -1)
            cell = keep.sigmoid() * state[1] + admit.sigmoid() * new.tanh()
            hidden = show.sigmoid() * cell.tanh()
            return (hidden, cell), hidden.clone()

        return scan(turn, tuple(self.start), self.embed(x))[1]


class StackedLayers(nn.Module):
    """A scan over the weights of equal layers."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(48, 48)
        self.up, self.down = nn.Parameter(torch.randn(6, 48, 192)), nn.Parameter(torch.randn(6, 192, 48))

    def forward(self, x: Tensor) -> Tensor:
        def turn(x: Tensor, weights: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            x = x + F.gelu(F.layer_norm(x, [48]) @ weights[0]) @ weights[1]
            return x, x.mean()

        return scan(turn, self.embed(x), (self.up, self.down))[0]


class ChunkedAttention(nn.Module):
    """A map whose body is much larger than its rows."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(32, 32) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        keys, values = self.key(x), self.value(x)
        return map_rows(lambda rows: (rows @ keys.T).softmax(-1) @ values, self.query(x).view(6, -1, 32))


class FixedPoint(nn.Module):
    """A while loop over images, which reads an activation from outside."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(16, 3, 1)
        self.block = nn.Sequential(nn.Conv2d(16, 48, 3, padding=1), nn.SiLU(), nn.Conv2d(48, 16, 1))

    def forward(self, x: Tensor) -> Tensor:
        source, start = self.stem(x), torch.zeros((), dtype=torch.long, device=x.device)

        def turn(count: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            return count + 1, (self.block(state) + source).tanh()

        return self.head(while_loop(lambda count, _: count < 7, turn, (start, source.tanh()))[1])


class BranchInLoop(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(64, 64)
        self.block = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 64))

    def forward(self, x: Tensor) -> Tensor:
        def turn(row: Tensor) -> Tensor:
            return torch.cond(row.abs().sum() > 0, self.block, lambda row: row * 2, (row,))

        return map_rows(turn, self.first(x))


def scan_in_block() -> nn.Module:
    return nn.Sequential(nn.Linear(96, 96), StateSpace(), nn.GELU(), nn.Linear(96, 384), nn.GELU())


def model(name: str, kind: Callable[[], nn.Module], *shape: int) -> Case:
    return Case("control flow in models", name, lambda: (kind(), (torch.randn(shape),)), ("plain", "inference"))


CASES = [
    *map(around, (branching, scanning, mapping)),
    replace(around(looping), sizes=("turns=4",)),
    model("state_space", StateSpace, 40, 48, 96),
    model("scan_in_block", scan_in_block, 12, 48, 96),
    model("gated_cell", GatedCell, 20, 80, 32),
    model("stacked_layers", StackedLayers, 1024, 48),
    model("chunked_attention", ChunkedAttention, 768, 32),
    replace(model("fixed_point", FixedPoint, 4, 3, 40, 40), sizes=("turns=7",)),
    model("branch_in_loop", BranchInLoop, 5, 400, 64),
]
