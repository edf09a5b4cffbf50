"""Notes, during an export, which tensors a Python variable keeps alive after their last use in the graph."""

import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from torch import Tensor, fx
from torch.autograd.function import Function, FunctionCtx
from torch.autograd.graph import saved_tensors_hooks

from ._branches import current_tracer

_NUMBER = "tidemark_number"  # Export renames and copies nodes, but keeps their metadata.
# The compiler that traces these keeps their operands and results, which a real step does not.
_CONTROL_FLOW = {"cond", "while_loop", "scan", "map_impl"}


class Lifetimes:
    def __init__(self) -> None:
        self._made = 0
        self._alive: dict[int, weakref.ref[Tensor]] = {}
        self._freed_after: dict[int, int] = {}
        self._functions: list[tuple[range, list[int]]] = []  # What each made, and what it saved.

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
            with saved_tensors_hooks(lambda _: None, lambda saved: saved), self._watching_functions(tracker):
                yield
        finally:
            tracker.__class__ = original
            self._freed_after |= dict.fromkeys(self._alive, self._made)
            self._alive.clear()

    @contextmanager
    def _watching_functions(self, tracker: Any) -> Iterator[None]:
        """Export traces through an `autograd.Function`, which loses what it saves."""
        original = vars(Function)["apply"].__func__
        save = FunctionCtx.save_for_backward
        saved: list[int] = []

        def save_for_backward(ctx: FunctionCtx, *tensors: Tensor) -> None:
            save(ctx, *tensors)
            nodes = (tracker[tensor].proxy.node for tensor in tensors if tensor is not None and tensor in tracker)
            saved.extend(node.meta[_NUMBER] for node in nodes if _NUMBER in node.meta)

        def apply(cls: type[Function], *args: Any, **kwargs: Any) -> Any:
            first, earlier = self._made + 1, len(saved)
            result = original(cls, *args, **kwargs)
            # PyTorch's own, for checkpoints and control flow, run forward work again in backward.
            if not cls.__module__.startswith("torch."):
                self._functions.append((range(first, self._made + 1), saved[earlier:]))
            return result

        with (
            patch.object(Function, "apply", classmethod(apply)),
            patch.object(FunctionCtx, "save_for_backward", save_for_backward),
        ):
            yield

    def _born(self, tensor: Tensor, node: fx.Node) -> None:
        if node.op != "call_function" or _NUMBER in node.meta:
            return
        self._made = node.meta[_NUMBER] = number = self._made + 1

        def freed(_: object) -> None:
            self._freed_after[number] = self._made
            self._alive.pop(number, None)

        self._alive[number] = weakref.ref(tensor, freed)

    def functions(self, graph: fx.Graph) -> list[dict[str, Any]]:
        """The first and last tensor that each `autograd.Function` makes, and those that it saves."""
        names = {node.meta[_NUMBER]: node.name for node in graph.nodes if _NUMBER in node.meta}
        return [
            {"first": made[0], "last": made[-1], "saved": [names[number] for number in saved if number in names]}
            for numbers, saved in self._functions
            if (made := [names[number] for number in numbers if number in names])
        ]

    def held(self, graph: fx.Graph) -> dict[str, str]:
        """For each such tensor, the last one that is made while it lives."""
        nodes = {node.meta[_NUMBER]: node for node in graph.nodes if _NUMBER in node.meta}
        numbers = sorted(nodes)
        held = {}
        for number, node in nodes.items():
            if any(str(near.target) in _CONTROL_FLOW for near in (*node.users, *node.all_input_nodes)):
                continue
            last = numbers[bisect_right(numbers, self._freed_after[number]) - 1]
            if last > max([number, *(user.meta.get(_NUMBER, 0) for user in node.users)]):
                held[node.name] = nodes[last].name
        return held
