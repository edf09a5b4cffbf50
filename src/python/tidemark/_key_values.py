"""Finds the keys and values that a transformers model caches in inference. The graph that trains has no cache."""

import sys
import warnings
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, fx, nn
from torch._export.utils import _compiling_state_context
from torch.utils._pytree import tree_map_only

from ._kernels import Args, Kwargs
from ._libraries import cache_parameter
from ._stand_in import Fakes, weightless

Cached = dict[str, list[tuple[int, ...]]]  # The shapes of its keys and values, by the path of an attention module.

_PRODUCTS = {"matmul", "bmm", "baddbmm"}
_REARRANGING = {"view", "reshape", "transpose", "permute", "unsqueeze", "expand", "slice", "contiguous", "to"}


def caching_modules(model: nn.Module, call: tuple[Args, Kwargs]) -> Cached:
    """Runs the model in `eval()` on tensors without data, and sees who updates a cache."""
    caches = sys.modules.get("transformers.cache_utils")
    if caches is None or all(cache_parameter(module) is None for module in model.modules()):
        return {}
    found: Cached = {}
    running: list[str] = []

    def update(_: Any, keys: Tensor, values: Tensor, *_args: Any, **_kwargs: Any) -> tuple[Tensor, Tensor]:
        found[running[-1]] = [tuple(keys.shape), tuple(values.shape)]
        return keys, values

    def leave(*_: Any) -> None:
        running.pop()

    fakes = Fakes()
    args, kwargs = tree_map_only(Tensor, fakes.fresh, call)
    with weightless(model, fakes, training=False), patch.object(caches.Cache, "update", update), fakes.mode:
        for path, module in model.named_modules():
            module.register_forward_pre_hook(lambda *_, path=path: running.append(path))
            module.register_forward_hook(leave)
        # Told that it is being exported, the model avoids what needs data, as it did in the export.
        with torch.no_grad(), _compiling_state_context(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                model(*args, **kwargs)
            except Exception:  # It reads values. The training graph does not depend on this run.
                return {}
    return found


def cached_tensors(graph: fx.Graph, modules: Cached) -> list[str]:
    """The names of those keys and values in the exported graph."""
    own_nodes: dict[str, list[fx.Node]] = {path: [] for path in modules}
    for node in graph.nodes:
        for path, _ in node.meta.get("nn_module_stack", {}).values():
            own_nodes.get(path, []).append(node)
    return [
        source.name
        for path, nodes in own_nodes.items()
        for operand, shape in zip(_keys_and_values(nodes), modules[path], strict=False)
        if (source := _before_rearranging(operand, shape))
    ]


def _kind(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _keys_and_values(nodes: list[fx.Node]) -> list[fx.Node]:
    """As attention reads them: fused, or in the products on either side of its softmax."""
    for at, node in enumerate(nodes):
        if _kind(node) == "scaled_dot_product_attention":
            return [each for each in node.args[1:3] if isinstance(each, fx.Node)]
        if _kind(node) == "softmax":
            before, after = ([each for each in side if _kind(each) in _PRODUCTS] for side in (nodes[:at], nodes[at:]))
            return [product.all_input_nodes[-1] for product in (before[-1], after[0])] if before and after else []
    return []


def _before_rearranging(node: fx.Node, shape: tuple[int, ...]) -> fx.Node | None:
    """The earliest form of an operand that has the cached shape. Only the batch may differ from the example's."""
    found = None
    while True:
        sizes = [size.node.hint if isinstance(size, torch.SymInt) else size for size in node.meta["val"].shape]
        found = node if tuple(sizes[1:]) == shape[1:] else found
        if _kind(node) not in _REARRANGING:
            return found
        node = node.all_input_nodes[0]
