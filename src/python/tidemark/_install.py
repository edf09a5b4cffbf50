"""Puts a plan into modules by swapping their class, which copies, pickles and state dicts all survive."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from ._chunked_loss import run_chunked
from ._errors import PlanWarning
from ._kernels import Args, Kwargs
from ._libraries import without_default_cache
from ._passes import Forward, Site, run_planned

_FIELD = "_tidemark"


@dataclass(eq=False)
class Change:
    """All that `apply` does to one module."""

    site: Site
    switched_off: list[str] = field(default_factory=list)
    cache_parameter: int | None = None
    loss_chunks: int = 0
    # Under torch.compile: whether to checkpoint this module, and whether to warn that the rest is left out.
    recompute_compiled: bool = False
    warn_compiled: bool = False


def change_of(module: nn.Module) -> Change | None:
    return vars(module).get(_FIELD)


def install(module: nn.Module, change: Change) -> None:
    base: Any = type(module)
    if not hasattr(base, "_tidemark_base"):
        module.__class__ = _planned_class(base)
    vars(module).update({_FIELD: change} | dict.fromkeys(change.switched_off, False))


def uninstall(module: nn.Module) -> None:
    change = vars(module).pop(_FIELD, None)
    if change:
        vars(module).update(dict.fromkeys(change.switched_off, True))
        # If FSDP has derived another class from ours since, ours stays beneath it and does nothing.
        module.__class__ = vars(type(module)).get("_tidemark_base", type(module))


@contextmanager
def suspended(model: nn.Module) -> Iterator[None]:
    """The model without its plan. Any plan applied meanwhile is removed at the end."""
    changes = [(module, change_of(module)) for module in model.modules()]
    for module, _ in changes:
        uninstall(module)
    try:
        yield
    finally:
        for module, change in changes:
            uninstall(module)
            if change:
                install(module, change)


@functools.cache
def _planned_class(base: Any) -> Any:
    @functools.wraps(base.forward)  # Trainers read the signature.
    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        original = functools.partial(base.forward, self)
        change: Change | None = getattr(self, _FIELD, None)
        if change is None:
            return original(*args, **kwargs)
        if change.cache_parameter is not None and torch.is_grad_enabled():
            kwargs = without_default_cache(self, change.cache_parameter, args, kwargs)
        if change.loss_chunks and torch.is_grad_enabled() and kwargs.get("labels") is not None:
            original = functools.partial(run_chunked, self, change.loss_chunks, original)
        if torch.compiler.is_compiling():
            return _run_compiled(change, original, args, kwargs)
        return run_planned(self, change.site, original, args, kwargs)

    def reduce(self: nn.Module, _protocol: int) -> tuple[Any, ...]:
        return _new_planned, (base,), self.__getstate__()

    members = {"forward": forward, "__reduce_ex__": reduce, "_tidemark_base": base}
    names = {"__module__": base.__module__, "__qualname__": base.__qualname__, "__doc__": base.__doc__}
    return type(base)(base.__name__, (base,), members | names)


def _new_planned(base: type) -> Any:
    return object.__new__(_planned_class(base))


def _run_compiled(change: Change, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
    """The compiler understands PyTorch's own checkpoint, and guards buffers itself."""
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    if change.warn_compiled:
        _warn_while_compiling()
    if change.recompute_compiled:
        return checkpoint(functools.partial(forward, **kwargs), *args, use_reentrant=False)
    return forward(*args, **kwargs)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _warn_while_compiling() -> None:
    warnings.warn(
        "Under torch.compile a plan only recomputes whole modules, each on its own, so the peak will differ from the "
        "prediction. Plan with whole modules, for instance by `--strategy every-block`.",
        PlanWarning,
        stacklevel=1,
    )
