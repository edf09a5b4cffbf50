"""The language-model head and its cross-entropy, a chunk of tokens at a time, so that full logits never exist."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ._ambient import RandomState
from ._errors import PlanError
from ._kernels import Args, Kwargs
from ._passes import current_pass


def _refusal(reason: str) -> PlanError:
    return PlanError(f"`loss_chunks` cannot be applied: {reason}")


def _needs_logits(use: str) -> PlanError:
    return _refusal(f"the model needs its full logits for `{use}`")


def _scalar(value: Any, use: str) -> Any:
    if isinstance(value, int | float) or (isinstance(value, Tensor) and value.dim() == 0):
        return value
    raise _needs_logits(use)


@dataclass(frozen=True, eq=False)
class _Logits:
    """Stands in for the head's result. Scaling and soft-capping are noted, and done to each chunk."""

    hidden: Tensor
    steps: tuple[Callable[[Tensor], Tensor], ...]

    def _then(self, step: Callable[[Tensor], Tensor]) -> "_Logits":
        return replace(self, steps=(*self.steps, step))

    def __mul__(self, factor: Any) -> "_Logits":
        factor = _scalar(factor, "*")
        return self._then(lambda logits: logits * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "_Logits":
        divisor = _scalar(divisor, "/")
        return self._then(lambda logits: logits / divisor)

    def float(self) -> "_Logits":
        return self._then(Tensor.float)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> "_Logits":
        if func not in (torch.tanh, functional.tanh):
            raise _needs_logits(func.__name__)
        logits: _Logits = args[0]
        return logits._then(torch.tanh)

    def tanh(self) -> "_Logits":
        return self._then(torch.tanh)

    def __getitem__(self, _: Any) -> Any:
        raise _needs_logits("indexing")

    def __add__(self, _: Any) -> Any:
        raise _needs_logits("+")

    __radd__ = __sub__ = __rsub__ = __add__

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else _needs_logits(name)


def causal_models(model: nn.Module) -> list[nn.Module]:
    """The transformers models in `model` that have a head and the standard next-token loss. Not their wrappers."""
    found = [
        module
        for module in model.modules()
        if hasattr(type(module), "base_model_prefix")
        and not getattr(module.config, "is_encoder_decoder", False)
        and getattr(getattr(module, "loss_function", None), "__name__", "") == "ForCausalLMLoss"
        and head_of(module) is not None
    ]
    return [module for module in found if not any(part in found for part in module.modules() if part is not module)]


def head_of(model: Any) -> nn.Module | None:
    head: nn.Module | None = model.get_output_embeddings()
    return head


def run_chunked(
    model: nn.Module, chunks: int, head_change: Any, forward: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Calls a causal model. If it is given labels, its result has no logits."""
    by_position = dict(zip(inspect.signature(forward).parameters, args, strict=False)) if len(args) > 1 else {}
    if (by_position | kwargs).get("labels") is None:
        if not torch.compiler.is_compiling() and (current := current_pass()):
            problem = "the model is given no labels, as with label smoothing, so `loss_chunks` cannot free its logits"
            current.effects.problems.append(problem)
        return forward(*args, **kwargs)
    head = head_of(model)
    assert head is not None
    if any(part._forward_hooks or part._backward_hooks or part._backward_pre_hooks for part in head.modules()):
        raise _refusal("the head has hooks, which would not see its logits once and whole")
    project, losses = head.forward, []
    # The compiler cannot take a `forward` off an object again, so there the plan's own wrapper calls the stand-in.
    is_traced = head_change is not None and torch.compiler.is_compiling()

    def head_running(function: Callable[..., Any] | None) -> AbstractContextManager[None]:
        if is_traced:
            return _setting(head_change, "stand_in", function)
        return _setting(head, "forward", project if function is None else function)

    def defer(hidden: Tensor) -> _Logits:
        return _Logits(hidden, (project,))

    def loss(logits: Any, labels: Tensor, vocab_size: int = 0, **options: Any) -> Tensor:
        if not isinstance(logits, _Logits):
            raise _refusal("the model does not get its logits from a call of its head")
        with _without_effects(head, logits.hidden.device), head_running(None):
            losses.append(_loss(logits, labels, chunks, **options))
        return losses[-1]

    with head_running(defer), _setting(model, "_loss_function", loss):
        result = forward(*args, **kwargs)
    if not losses:
        raise _refusal("the model does not use its standard loss")
    if isinstance(result, tuple):
        return tuple(None if isinstance(item, _Logits) else item for item in result)
    return type(result)(**{name: item for name, item in result.items() if not isinstance(item, _Logits)})


@contextmanager
def _without_effects(head: nn.Module, device: torch.device) -> Iterator[None]:
    """A head that draws noise or updates a state would do so for each chunk."""
    if torch.compiler.is_compiling():
        if any(isinstance(part, nn.Dropout) and part.training and part.p > 0 for part in head.modules()):
            raise _refusal("the head draws random numbers")
        yield
        return

    def state() -> tuple[Any, Any]:
        with torch._C._DisableTorchDispatch():
            random = [state.tolist() for state in RandomState.of_devices([device]).states.values()]
        return random, [(id(tensor), tensor._version) for tensor in (*head.parameters(), *head.buffers())]

    random, tensors = state()
    yield
    random_after, tensors_after = state()
    if random_after != random:
        raise _refusal("the head draws random numbers")
    if tensors_after != tensors:
        raise _refusal("the head changes its own state")


@contextmanager
def _setting(owner: Any, name: str, value: Any) -> Iterator[None]:
    """In words that the compiler can trace."""
    before = [getattr(owner, name)] if name in owner.__dict__ else []
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before:
            setattr(owner, name, before[0])
        else:
            delattr(owner, name)


def _recomputed(function: Callable[..., Tensor], *args: Tensor) -> Tensor:
    current = None if torch.compiler.is_compiling() else current_pass()
    if current is None:
        result: Tensor = checkpoint(function, *args, use_reentrant=False)
        return result
    with current.region("a chunk of the loss"):
        return function(*args)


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
    hidden = logits.hidden.flatten(0, -2)
    if len(hidden) != len(targets):
        raise _refusal(f"the head is given {len(hidden)} tokens for {len(targets)} labels")
    pieces = zip(hidden.chunk(chunks), targets.chunk(chunks), strict=True)
    losses = [_recomputed(chunk_loss, *piece) for piece in pieces]
    count = (targets != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    total: Tensor = sum(losses[1:], losses[0])
    return total / (count.to(total.device) if isinstance(count, Tensor) else count)
