"""Finds the kernels that plans name, as AOTAutograd traces them and before it decomposes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, fx
from torch._ops import HigherOrderOperator
from torch.fx import traceback
from torch.fx.experimental import proxy_tensor

from .._kernels import operator_of
from .parts import UPSAMPLE, Call

_SOURCE, _KERNEL = "tidemark_source", "tidemark_kernel"
# Their bodies become part of the graph.
_INLINED = ("tag_activation_checkpoint", "autograd_function_apply", "wrap", "wrap_with_autocast")
_BATCH_NORMS = ("_native_batch_norm_legit", "_batch_norm_with_update", "_batch_norm_no_update")


@dataclass(eq=False)
class Kernel:
    call: Call
    family: str | None  # None for what plans cannot name, such as a Triton kernel.
    is_foreign: bool = False
    is_repeatable: bool = True
    is_dropped: bool = False
    is_kept: bool = False


@dataclass(frozen=True)
class _Source:
    """A node of Dynamo's graph."""

    rest: Kernel  # What it runs beside the kernels that have names.
    hides_operators: bool  # Its ATen operators are those of a body, as of flex attention's score function.


class Kernels:
    """Those of one graph's forward pass, in order. Some may be dead, and so not in the joint graph."""

    def __init__(self) -> None:
        self.found: list[Kernel] = []
        self._sources: list[_Source] = []
        self._decomposing = False

    def label(self, module: fx.GraphModule, owners: dict[fx.Node, Call], otherwise: Call | None) -> None:
        """Puts on Dynamo's nodes what AOTAutograd hands on to the nodes that it makes of them."""
        inputs = {_storage(node) for node in module.graph.find_nodes(op="placeholder") if _is_state(node)}
        for node in module.graph.nodes:
            if not node.op.startswith("call_"):
                continue
            call = owners.get(node, otherwise)
            is_higher = isinstance(node.target, HigherOrderOperator)
            is_inlined = is_higher and node.target.name() in _INLINED
            for body in node.all_input_nodes if is_inlined else ():
                if body.op == "get_attr" and isinstance(graph := getattr(module, body.target, None), fx.GraphModule):
                    self.label(graph, owners, call)
            # What gives back an input is a view of it, or updates a buffer.
            if call and not (_is_state(node) and _storage(node) in inputs):
                node.meta["custom"] = {**node.meta.get("custom", {}), _SOURCE: len(self._sources)}
                # PyTorch takes an upsampling apart before we see it.
                upsamples = getattr(node.target, "__name__", "").startswith(("interpolate", "upsample"))
                rest = Kernel(call, UPSAMPLE if upsamples else None)
                self._sources.append(_Source(rest, upsamples or (is_higher and not is_inlined)))

    @contextmanager
    def watching(self) -> Iterator[None]:
        original = proxy_tensor.set_original_aten_op

        @contextmanager
        def around(func: Any) -> Iterator[None]:
            with original(func), self._running(func):
                yield

        with patch.object(proxy_tensor, "set_original_aten_op", around):
            yield

    @contextmanager
    def _running(self, func: Any) -> Iterator[None]:
        meta = traceback.get_current_meta()
        custom = meta.get("custom") or {}
        is_forward = _SOURCE in custom and torch._C._current_graph_task_id() < 0
        kernel = _kernel(func, self._sources[custom[_SOURCE]]) if is_forward and not self._decomposing else None
        if kernel is None or (self.found and kernel is self.found[-1]):
            yield
            return
        meta["custom"], self._decomposing = {**custom, _KERNEL: len(self.found)}, True
        self.found.append(kernel)
        if kernel.family == "dropout":
            self.found.append(Kernel(kernel.call, "dropout_mask"))
        try:
            yield
        finally:
            meta["custom"], self._decomposing = custom, False

    def behind(self, node: fx.Node) -> Kernel | None:
        """For a node of the joint graph's forward pass."""
        custom = node.meta.get("custom") or {}
        if _KERNEL not in custom:
            return self._sources[custom[_SOURCE]].rest if _SOURCE in custom else None
        number: int = custom[_KERNEL]
        is_mask = self.found[number].family == "dropout" and node.target is not torch.ops.aten.mul.Tensor
        return self.found[number + is_mask]


def _kernel(func: Any, source: _Source) -> Kernel | None:
    call = source.rest.call
    if source.rest.family:
        return source.rest
    if isinstance(func, HigherOrderOperator):
        return Kernel(call, "attention") if func.name() == "flex_attention" else None
    operator = None if source.hides_operators else operator_of(func)
    if operator is None or operator.family is None:
        return None
    return Kernel(call, "batch_norm" if operator.name.startswith(_BATCH_NORMS) else operator.family, operator.foreign)


def _is_state(node: fx.Node) -> bool:
    value = node.meta.get("example_value")
    return isinstance(value, Tensor) and not value.requires_grad and torch._C._has_storage(value)


def _storage(node: fx.Node) -> int:
    return int(node.meta["example_value"].untyped_storage()._cdata)
