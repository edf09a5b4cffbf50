"""Tags the nodes of a joint graph for the partitioner: these are recomputed, those are held."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import getitem
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, fx
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from .._kernels import operator_of
from .kernels import Kernel

_aten = torch.ops.aten
_SEEDED = torch.Tag.nondeterministic_seeded
_REDUCTIONS = (_aten.var_mean, _aten.mean, _aten.amax, _aten.sum, _aten.any)


def is_recomputed(kernel: Kernel) -> bool:
    return kernel.is_repeatable and (kernel.is_dropped or (kernel.call.region is not None and not kernel.is_kept))


def tag(graph: fx.Graph, behind: Callable[[fx.Node], Kernel | None]) -> None:
    """Also clears `is_repeatable` of the kernels that turn out not to be."""
    forward = [node for node in graph.nodes if _makes_tensors(node) and not _is_backward(node)]
    kernels = {node: kernel for node in forward if (kernel := behind(node))}
    updated = _updated_inputs(graph)
    for node, kernel in kernels.items():
        if not _is_view(node) and _would_differ(node, kernel, updated):
            kernel.is_repeatable = False
    held = _boundaries([*forward, graph.output_node()], kernels)
    # The partitioner would otherwise be free to run these again, once what follows them is.
    held |= {node for node, kernel in kernels.items() if not kernel.is_repeatable and _is_planned(kernel)}
    recomputed = {node for node, kernel in kernels.items() if is_recomputed(kernel)} - held - _statistics(kernels)
    needed = _needed_by_backward(graph, recomputed)
    # The partitioner fails on a random operator that it is told to repeat, but that backward has no use for.
    recomputed -= {node for node in recomputed - needed if _SEEDED in getattr(node.target, "tags", ())}
    for node in kernels:
        if node in held:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        elif _base(node) in recomputed:
            node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE


@contextmanager
def holding_seeds() -> Iterator[None]:
    """Inductor draws all of a graph's seeds at once. PyTorch 2.14 tags that draw too, and then makes it otherwise."""
    from torch._inductor.fx_passes import replace_random  # Slow to import, and eager plans do without.

    original = replace_random.fuse_seed_creation_pass

    def fuse(graph: fx.Graph) -> Any:
        count = original(graph)
        for node in graph.find_nodes(op="call_function", target=torch.ops.prims.inductor_seeds.default):
            node.meta.pop("recompute", None)
        return count

    with patch.object(replace_random, "fuse_seed_creation_pass", fuse):
        yield


def _is_planned(kernel: Kernel) -> bool:
    return kernel.is_dropped or kernel.call.region is not None


def _would_differ(node: fx.Node, kernel: Kernel, updated: set[fx.Node]) -> bool:
    """If it ran again. Batch norm's result does not depend on the statistics that it updates."""
    if node.meta.get("unbacked_bindings") or node.target is torch.ops.higher_order.with_effects:
        return True
    if kernel.is_foreign and (operator := operator_of(node.target)) and not operator.seeded:
        # Nothing would repeat the draws of an operator that does not declare them.
        rates = (operator.argument(name, node.args, node.kwargs) for name in operator.arguments if "dropout" in name)
        if kernel.is_dropped or any(rates):
            return True
    return kernel.family != "batch_norm" and any(_base(each) in updated for each in node.all_input_nodes)


def _statistics(kernels: dict[fx.Node, Kernel]) -> set[fx.Node]:
    """Those of norms and softmaxes take next to no memory, and a pass over the whole tensor to compute."""
    found = set()
    for node, kernel in kernels.items():
        if str(kernel.family).endswith(("_norm", "softmax")):
            is_reduction = getattr(node.target, "overloadpacket", None) in _REDUCTIONS
            if is_reduction or (node.all_input_nodes and all(each in found for each in node.all_input_nodes)):
                found.add(node)
    return found


def _boundaries(readers: list[fx.Node], kernels: dict[fx.Node, Kernel]) -> set[fx.Node]:
    """What enters or leaves a region, and the results of kept kernels."""
    held = set()
    for reader in readers:
        reading = kernels.get(reader)
        for source in () if _is_view(reader) else map(_base, reader.all_input_nodes):
            made = kernels.get(source)
            if made is None or made is reading or made.is_dropped:
                continue
            # A node with several results is held whole, which the graph's output of a running mean is not worth.
            is_single = isinstance(source.meta["val"], Tensor)
            leaves = (
                made.call.region is not reading.call.region if reading else made.call.region is not None and is_single
            )
            if made.is_kept or leaves:
                held.add(source)
    return held


def _needed_by_backward(graph: fx.Graph, recomputed: set[fx.Node]) -> set[fx.Node]:
    needed = set()
    for node in reversed(graph.nodes):
        if _is_backward(node) or (node in needed and (node in recomputed or _is_view(node))):
            needed.update(node.all_input_nodes)
    return needed


def _updated_inputs(graph: fx.Graph) -> set[fx.Node]:
    """Backward would read their new values."""
    results = tree_leaves(graph.output_node().meta.get("desc", ()))
    returned = [each.mutated_input for each in results if isinstance(each, InputMutationAOTOutput)]
    updated = {node for node in graph.find_nodes(op="placeholder") if node.meta.get("desc") in returned}
    return updated | {
        node.all_input_nodes[0] for node in graph.find_nodes(op="call_function", target=_aten.copy_.default)
    }


def _is_backward(node: fx.Node) -> bool:
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")


def _makes_tensors(node: fx.Node) -> bool:
    return node.op == "call_function" and any(isinstance(each, Tensor) for each in tree_leaves(node.meta.get("val")))


def _is_view(node: fx.Node) -> bool:
    """A tag means nothing on these. Inductor removes a copy that keeps the layout, and its tag with it."""
    if node.target is _aten.clone.default:
        layouts = (each.meta["val"].stride() for each in (node, node.all_input_nodes[0]))
        return statically_known_true(sym_eq(*layouts))
    return node.target is getitem or (isinstance(node.target, OpOverload) and not operator_of(node.target))


def _base(node: fx.Node) -> fx.Node:
    while _is_view(node) and node.all_input_nodes:
        node = node.all_input_nodes[0]
    return node
