"""Keeps inductor from filling the room that a plan makes."""

from bisect import bisect_left, bisect_right
from typing import Any

from torch._inductor.custom_graph_pass import CustomGraphPass


class _Libraries:
    """A graph's library calls, in the order that the plan counts on."""

    def __init__(self, nodes: Any) -> None:
        self._calls = sorted((node for node in nodes if node.is_extern()), key=lambda node: node.min_order)
        self._orders = [node.min_order for node in self._calls]

    def _between(self, after: int, before: int) -> list[Any]:
        return self._calls[bisect_right(self._orders, after) : bisect_left(self._orders, before)]

    def separate(self, one: Any, other: Any) -> bool:
        """Fusing independent loops across one keeps all their tensors alive."""
        return bool(self._between(min(one.max_order, other.max_order), max(one.min_order, other.min_order)))

    def would_overtake(self, one: Any, other: Any) -> bool:
        """A fused loop runs where its first part did, so the calls that it needs would pass those that it does not."""
        calls = self._between(min(one.min_order, other.min_order), max(one.max_order, other.max_order))
        needed = [call.get_name() in one.ancestors or call.get_name() in other.ancestors for call in calls]
        return needed != sorted(needed, reverse=True)


class _FuseOnlyNeighbours(CustomGraphPass):
    def __call__(self, nodes: Any) -> Any:
        libraries = _Libraries(nodes)
        for scheduler in {node.scheduler for node in nodes}:
            are_distant, can_fuse = scheduler.are_long_distant_nodes, scheduler.can_fuse
            scheduler.are_long_distant_nodes = lambda *pair, own=are_distant: libraries.separate(*pair) or own(*pair)
            scheduler.can_fuse = lambda one, other, *rest, own=can_fuse, **named: (
                not libraries.would_overtake(one, other) and own(one, other, *rest, **named)
            )
        return nodes

    def uuid(self) -> str:
        return "tidemark-fuse-in-order"


def frugal_options() -> dict[str, Any]:
    """With buffer reuse, inductor keeps freed buffers for use far later."""
    return {"allow_buffer_reuse": False, "_pre_fusion_custom_pass": _FuseOnlyNeighbours()}
