"""Keeps inductor from filling the room that a plan makes."""

from bisect import bisect_left, bisect_right
from typing import Any

from torch._inductor.custom_graph_pass import CustomGraphPass


class _FuseOnlyNeighbours(CustomGraphPass):
    """Independent loops that share an operand would be fused across library calls, with all their tensors alive."""

    def __call__(self, nodes: Any) -> Any:
        libraries = sorted(node.min_order for node in nodes if node.is_extern())

        def are_apart(one: Any, other: Any) -> bool:
            after, before = min(one.max_order, other.max_order), max(one.min_order, other.min_order)
            return bisect_left(libraries, before) > bisect_right(libraries, after)

        for scheduler in {node.scheduler for node in nodes}:
            are_distant = scheduler.are_long_distant_nodes
            scheduler.are_long_distant_nodes = lambda *pair, own=are_distant: are_apart(*pair) or own(*pair)
        return nodes

    def uuid(self) -> str:
        return "tidemark-fuse-only-neighbours"


def frugal_options() -> dict[str, Any]:
    """With buffer reuse, inductor keeps freed buffers for use far later."""
    return {"allow_buffer_reuse": False, "_pre_fusion_custom_pass": _FuseOnlyNeighbours()}
