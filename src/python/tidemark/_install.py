"""Puts a plan into modules by swapping their class, which copies, pickles and state dicts all survive."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch._C._dynamo.eval_frame import get_eval_frame_callback

from ._chunked_loss import head_of, run_chunked
from ._compiled.calls import Callback, run_outside_graph, run_traced, with_callback
from ._compiled.frames import never_compiled_alone
from ._compiled.parts import Part
from ._kernels import Args, Kwargs
from ._libraries import checkpointing_switches, is_sharding_unit, without_default_cache
from ._passes import Forward, Site, current_pass, run_planned
from ._plan import Plan

_FIELD = "_tidemark"


@dataclass(eq=False)
class Change:
    """All that `apply` does to one module."""

    site: Site
    cache_parameter: int | None = None
    loss_chunks: int = 0
    stand_in: Forward | None = None  # Runs in place of `forward`, while a compiled loss is chunked.
    part: Part | None = None  # A model that 0.1.0 pickled has none, and runs its plan eagerly.


def change_of(module: nn.Module) -> Change | None:
    return vars(module).get(_FIELD)


def plan_in(model: nn.Module) -> Plan | None:
    return next((change.site.plan for change in map(change_of, model.modules()) if change), None)


def install(module: nn.Module, change: Change) -> None:
    base: Any = type(module)
    if not hasattr(base, "_tidemark_base"):
        module.__class__ = _planned_class(base, tuple(checkpointing_switches(module)))
    vars(module)[_FIELD] = change


def uninstall(module: nn.Module) -> None:
    if vars(module).pop(_FIELD, None):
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


def _switched_off(name: str) -> property:
    """The model's own checkpointing stays off under a plan, even if a trainer turns it on later."""

    def get(module: nn.Module) -> Any:
        return False if hasattr(module, _FIELD) else vars(module).get(name, False)

    return property(get, lambda module, value: vars(module).update({name: value}))


def _adjusted(
    module: nn.Module, change: Change, forward: Forward, args: Args, kwargs: Kwargs
) -> tuple[Forward, Kwargs]:
    if change.cache_parameter is not None and torch.is_grad_enabled():
        kwargs = without_default_cache(module, change.cache_parameter, args, kwargs)
    if change.loss_chunks and torch.is_grad_enabled():
        forward = functools.partial(
            run_chunked, module, change.loss_chunks, getattr(head_of(module), _FIELD, None), forward
        )
    return forward if change.stand_in is None else change.stand_in, kwargs


def _run(module: nn.Module, is_forward: bool, original: Forward, args: Args, kwargs: Kwargs) -> Any:
    """Stands both around a module's hooks and around its `forward`."""
    change: Change | None = getattr(module, _FIELD, None)
    # An exported graph has no backward pass to plan. PyTorch 2.10 traces `is_exporting()` as always true.
    if change is None or torch.compiler._is_exporting_flag:
        return original(*args, **kwargs)
    if not torch.compiler.is_dynamo_compiling() or change.part is None:
        return with_callback(None, _run_here, get_eval_frame_callback(), module, is_forward, original, args, kwargs)
    if is_forward:
        original, kwargs = _adjusted(module, change, original, args, kwargs)
    return run_traced(module, change.part, is_forward, original, args, kwargs)


def _run_here(
    callback: Callback, module: nn.Module, is_forward: bool, original: Forward, args: Args, kwargs: Kwargs
) -> Any:
    """A region takes in the module's hooks, as the graph does, but for those that gather sharded weights."""
    change: Change = getattr(module, _FIELD)
    if is_forward:
        original, kwargs = _adjusted(module, change, original, args, kwargs)
    if change.part and (callback is not None or change.site.plan.compile != "none"):
        # A `forward` that was set on the object, as by Accelerate, may never reach ours.
        if is_forward or "forward" in vars(module):
            return run_outside_graph(callback, module, change.part, is_forward, original, args, kwargs)
        return with_callback(callback, original, *args, **kwargs)
    if bool((current := current_pass()) and current.module is module) if is_forward else is_sharding_unit(module):
        return original(*args, **kwargs)
    return run_planned(module, change.site, original, args, kwargs)


@functools.cache
def _planned_class(base: Any, switches: tuple[str, ...]) -> Any:
    def call(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return _run(self, False, functools.partial(base._call_impl, self), args, kwargs)

    @functools.wraps(base.forward)  # Trainers read the signature.
    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return _run(self, True, functools.partial(base.forward, self), args, kwargs)

    never_compiled_alone(call, forward, _run)

    def reduce(self: nn.Module, _protocol: int) -> tuple[Any, ...]:
        return _new_planned, (base, switches), self.__getstate__()

    members = {"_call_impl": call, "forward": forward, "__reduce_ex__": reduce, "_tidemark_base": base}
    names = {"__module__": base.__module__, "__qualname__": base.__qualname__, "__doc__": base.__doc__}
    return type(base)(base.__name__, (base,), members | names | {name: _switched_off(name) for name in switches})


def _new_planned(base: type, switches: tuple[str, ...] = ()) -> Any:
    return object.__new__(_planned_class(base, switches))
