"""The language-model head and its cross-entropy, a chunk of tokens at a time, so that full logits never exist."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ._errors import PlanError
from ._kernels import Args, Kwargs


@dataclass(frozen=True)
class _Logits:
    """Stands in for the head's result. Scaling and soft-capping are noted, and done to each chunk."""

    hidden: Tensor
    steps: tuple[Callable[[Tensor], Tensor], ...]

    def _then(self, step: Callable[[Tensor], Tensor]) -> "_Logits":
        return replace(self, steps=(*self.steps, step))

    def __mul__(self, factor: float) -> "_Logits":
        return self._then(lambda logits: logits * factor)

    def __truediv__(self, divisor: float) -> "_Logits":
        return self._then(lambda logits: logits / divisor)

    def float(self) -> "_Logits":
        return self._then(Tensor.float)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> "_Logits":
        if func is not torch.tanh:
            raise _needs_logits(func.__name__)
        logits: _Logits = args[0]
        return logits._then(torch.tanh)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else _needs_logits(name)


def _needs_logits(use: str) -> PlanError:
    return PlanError(f"`loss_chunks` cannot be applied: the model needs its full logits for `{use}`")


def causal_models(model: nn.Module) -> list[nn.Module]:
    """The transformers models in `model` that have a head and the standard next-token loss."""
    return [
        module
        for module in model.modules()
        if hasattr(module, "base_model_prefix")
        and "lm_head" in module._modules
        and not getattr(module.config, "is_encoder_decoder", False)
        and getattr(getattr(module, "loss_function", None), "__name__", "") == "ForCausalLMLoss"
    ]


def run_chunked(model: nn.Module, chunks: int, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a causal model that was given labels. Its result has no logits."""
    head = model.get_submodule("lm_head")
    project = head.forward

    def defer(hidden: Tensor) -> _Logits:
        return _Logits(hidden, (project,))

    def loss(logits: _Logits, labels: Tensor, vocab_size: int = 0, **options: Any) -> Tensor:
        return _loss(logits, labels, chunks, **options)

    with _setting(head, "forward", defer), _setting(model, "_loss_function", loss):
        result = forward(*args, **kwargs)
    if isinstance(result, tuple):
        return tuple(None if isinstance(item, _Logits) else item for item in result)
    return type(result)(**{name: item for name, item in result.items() if not isinstance(item, _Logits)})


@contextmanager
def _setting(module: nn.Module, name: str, value: Any) -> Iterator[None]:
    fields = vars(module)
    before = {name: fields[name]} if name in fields else {}
    fields[name] = value
    try:
        yield
    finally:
        del fields[name]
        fields.update(before)


def _loss(
    logits: _Logits,
    labels: Tensor,
    chunks: int,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    shift_labels: Tensor | None = None,
    **_: Any,
) -> Tensor:
    steps = logits.steps

    def chunk_loss(values: Tensor, targets: Tensor) -> Tensor:
        for step in steps:
            values = step(values)
        values = values.float()
        return functional.cross_entropy(values, targets, ignore_index=ignore_index, reduction="sum")

    if shift_labels is None:
        shift_labels = functional.pad(labels, (0, 1), value=ignore_index)[..., 1:]
    targets = shift_labels.reshape(-1).to(logits.hidden.device)
    pieces = zip(logits.hidden.flatten(0, -2).chunk(chunks), targets.chunk(chunks), strict=True)
    losses = [checkpoint(chunk_loss, *piece, use_reentrant=False) for piece in pieces]
    count = (targets != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    total: Tensor = sum(losses[1:], losses[0])
    return total / (count.to(total.device) if isinstance(count, Tensor) else count)
