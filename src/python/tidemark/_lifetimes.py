"""Notes, during an export, which tensors a Python variable keeps alive after their last use in the graph."""

import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, fx
from torch.autograd.graph import saved_tensors_hooks

from ._branches import current_tracer

_NUMBER = "tidemark_number"  # Export renames and copies nodes, but keeps their metadata.


class Lifetimes:
    def __init__(self) -> None:
        self._made = 0
        self._alive: dict[int, weakref.ref[Tensor]] = {}
        self._freed_after: dict[int, int] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        tracker, born = current_tracer().tensor_tracker, self._born
        original: Any = type(tracker)

        class Watched(original):  # type: ignore[misc]
            def __setitem__(self, tensor: Tensor, slot: Any) -> None:
                super().__setitem__(tensor, slot)
                born(tensor, slot.proxy.node)

        tracker.__class__ = Watched
        try:
            # What autograd saves depends on the plan, so it must hold nothing here.
            with saved_tensors_hooks(lambda _: None, lambda saved: saved):
                yield
        finally:
            tracker.__class__ = original
            self._freed_after |= dict.fromkeys(self._alive, self._made)
            self._alive.clear()

    def _born(self, tensor: Tensor, node: fx.Node) -> None:
        if node.op != "call_function" or _NUMBER in node.meta:
            return
        self._made = node.meta[_NUMBER] = number = self._made + 1

        def freed(_: object) -> None:
            self._freed_after[number] = self._made
            self._alive.pop(number, None)

        self._alive[number] = weakref.ref(tensor, freed)

    def held(self, graph: fx.Graph) -> dict[str, str]:
        """For each such tensor, the last one that is made while it lives."""
        nodes = {node.meta[_NUMBER]: node for node in graph.nodes if _NUMBER in node.meta}
        numbers = sorted(nodes)
        held = {}
        for number, node in nodes.items():
            last = numbers[bisect_right(numbers, self._freed_after[number]) - 1]
            if last > max([number, *(user.meta.get(_NUMBER, 0) for user in node.users)]):
                held[node.name] = nodes[last].name
        return held
