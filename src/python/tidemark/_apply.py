"""Checks a plan against a model, and applies it."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import nn

from ._chunked_loss import causal_models
from ._errors import PlanError
from ._install import Change, change_of, install, suspended, uninstall
from ._libraries import cache_parameter, own_checkpointing
from ._passes import Site
from ._plan import CallRef, Plan, PlanSource, Region, read_plan


class Applied:
    """A plan that is in a model. As a context manager it is undone on leaving."""

    def __init__(self, changes: dict[nn.Module, Change]) -> None:
        self._changes = changes

    def undo(self) -> None:
        for module, change in self._changes.items():
            if change_of(module) is change:
                uninstall(module)

    def __enter__(self) -> "Applied":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def apply(model: nn.Module, plan: PlanSource) -> Applied:
    """Makes `model` train under a plan, given as a file or as its parsed JSON, in place of any earlier one.

    Raises PlanError, and changes nothing, if the plan is malformed, unsafe or made for another model.
    """
    return apply_plan(model, read_plan(plan))


def undo(model: nn.Module) -> None:
    """Takes any plan out of `model`, which may be a copy of the one that it was applied to."""
    for module in model.modules():
        uninstall(module)


def apply_plan(model: nn.Module, plan: Plan) -> Applied:
    model = unwrapped(model)
    try:
        with suspended(model):
            _check_identity(model, plan)
            _check_nesting(plan)
            changes = _changes(model, plan)
    except PlanError as error:
        raise PlanError(f"{plan.name}: {error}") from None
    undo(model)
    for module, change in changes.items():
        install(module, change)
    return Applied(changes)


def unwrapped(model: nn.Module) -> nn.Module:
    """The module that plans name, inside DDP and torch.compile."""
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return unwrapped(model.module)
    inner = model._modules.get("_orig_mod")
    return model if inner is None else unwrapped(inner)


def _check_identity(model: nn.Module, plan: Plan) -> None:
    expected = plan.model.get("parameters")
    found = sum(parameter.numel() for _, parameter in model.named_parameters(remove_duplicate=False))
    if expected is not None and expected != found:
        raise PlanError(
            f"it was made for another model ({plan.model.get('type', 'one')} with {expected} parameters); "
            f"this {type(model).__name__} has {found}"
        )


def _check_nesting(plan: Plan) -> None:
    """What can be told without running the model; the rest shows in the first forward pass."""
    spans_with: dict[CallRef, list[Region]] = {}
    for region in sorted(plan.regions, key=lambda region: len(region.members)):
        for member in region.members:
            spans_with.setdefault(member, []).append(region)
    for short, long in {pair for spans in spans_with.values() for pair in pairwise(spans)}:
        if not _lies_within(short, long) and not _lies_within(long, short):
            raise PlanError(f"{short} and {long} overlap, and neither lies within the other")


def _lies_within(inner: Region, outer: Region) -> bool:
    paths = {member.module for member in outer.members}
    return all(
        any(f"{path}.".startswith(f"{end.module}.") or f"{end.module}.".startswith(f"{path}.") for path in paths)
        for end in (inner.members[0], inner.members[-1])
    )


def _first_to_run(module: nn.Module) -> Iterator[nn.Module]:
    yield module
    if type(module) is nn.Sequential and len(module):
        yield from _first_to_run(module[0])


def _changes(model: nn.Module, plan: Plan) -> dict[nn.Module, Change]:
    changes: dict[nn.Module, Change] = {}

    def change(module: nn.Module) -> Change:
        return changes.setdefault(module, Change(Site(plan)))

    def find(ref: CallRef) -> nn.Module:
        try:
            module = model.get_submodule(ref.module)
        except AttributeError:
            raise PlanError(f"{type(model).__name__} has no module `{ref.module}`") from None
        if isinstance(module, torch.jit.ScriptModule) or type(module).forward is nn.Module.forward:
            raise PlanError(f"{ref} is a {type(module).__name__}, which has no Python `forward` to recompute")
        if "forward" in vars(module):
            raise PlanError(f"something has replaced the `forward` of {ref}; apply the plan before that happens")
        return module

    whole_modules = all(len(region.members) == 1 and region.members[0].call is None for region in plan.regions)
    needs_eager = plan.names_kernels or not whole_modules
    if needs_eager:
        change(find(CallRef("")))  # Calls and kernels are counted from the model's call.
    for region in sorted(plan.regions, key=lambda region: -len(region.members)):
        first = find(region.members[0])
        if any(isinstance(m, nn.ReLU | nn.ReLU6 | nn.SiLU | nn.LeakyReLU) and m.inplace for m in _first_to_run(first)):
            raise PlanError(f"{region} cannot be recomputed: it changes its input in place")
        for position, member in enumerate(region.members):
            module = find(member)
            change(module).site.memberships.append((region, position))
            change(module).recompute_compiled |= not getattr(module, "inplace", False)
        for kernel in region.keep:
            change(find(kernel.within)).site.kernels.append((kernel, region))
    for kernel in plan.drop:
        change(find(kernel.within)).site.kernels.append((kernel, None))
    if plan.loss_chunks:
        heads = causal_models(model)
        if not heads:
            raise PlanError("`loss_chunks` needs a causal language model of transformers, with its standard loss")
        for module in heads:
            change(module).loss_chunks = plan.loss_chunks
    for module in model.modules():
        switches, parameter = own_checkpointing(module), cache_parameter(module)
        if switches or parameter is not None:
            change(module).switched_off, change(module).cache_parameter = switches, parameter
    for each in changes.values():
        each.warn_compiled = needs_eager
    return changes
