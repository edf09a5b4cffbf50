"""Checks a plan against a model, and applies it."""

from collections.abc import Iterator
from itertools import combinations

import torch
from torch import nn

from ._allocator import check_allocator
from ._audit import Audit
from ._chunked_loss import causal_models, head_of
from ._compiled.layers import modules_by_path, uncompiled
from ._compiled.parts import make_parts
from ._errors import PlanError
from ._install import Change, change_of, install, suspended, uninstall
from ._libraries import builds_masks, cache_parameter, checkpointing_switches, is_quantised_layer, logical_elements
from ._passes import Site
from ._plan import CallRef, Plan, PlanSource, Region, read_plan
from ._stages import for_stage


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


def apply(model: nn.Module, plan: PlanSource, *, stage: int | None = None) -> Applied:
    """Makes `model` train under a plan, given as a file or as its parsed JSON, in place of any earlier one.

    With `stage`, counted from 0 as `PipelineStage` does, `model` is that stage of the plan's pipeline.
    Raises PlanError, and changes nothing, if the plan is malformed, unsafe or made for another model.
    """
    whole = read_plan(plan)
    return apply_plan(model, whole if stage is None else for_stage(whole, unwrapped(model), stage))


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
            check_allocator(plan)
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
    inner = uncompiled(model)
    return model if inner is model else unwrapped(inner)


def _check_identity(model: nn.Module, plan: Plan) -> None:
    expected = plan.model.get("parameters")
    parameters = [parameter for _, parameter in model.named_parameters(remove_duplicate=False)]
    found = sum(map(logical_elements, parameters))
    if expected not in (None, found, sum(parameter.numel() for parameter in parameters)):
        raise PlanError(
            f"it was made for another model ({plan.model.get('type', 'one')} with {expected} parameters); "
            f"this {type(model).__name__} has {found}"
            + ("; if it is one stage of the pipeline, say which with `stage=`" if "stages" in plan.model else "")
        )


def _check_nesting(plan: Plan) -> None:
    """What can be told without running the model; the rest shows in the first forward pass."""
    spans_with: dict[CallRef, list[Region]] = {}
    for region in plan.regions:
        for member in region.members:
            spans_with.setdefault(member, []).append(region)
    for one, other in {pair for spans in spans_with.values() for pair in combinations(spans, 2)}:
        if not _lies_in(one, other) and not _lies_in(other, one):
            raise PlanError(f"{one} and {other} overlap, and neither lies within the other")


def _lies_in(inner: Region, outer: Region) -> bool:
    """Whether both its ends are members of the other, or parts of those."""
    return all(
        any(
            member.covers(end.call or 0) if member.module == end.module else _is_part(end.module, member.module)
            for member in outer.members
        )
        for end in (inner.members[0], inner.members[-1])
    )


def _outermost_first(memberships: list[tuple[Region, int]]) -> list[tuple[Region, int]]:
    def depth(region: Region) -> tuple[bool, int]:
        """The module alone lies within each of its spans, whichever of its calls they take."""
        return len(region.members) == 1, sum(_lies_in(region, other) for other, _ in memberships)

    return sorted(memberships, key=lambda one: depth(one[0]))


def _is_part(path: str, whole: str) -> bool:
    return not whole or path.startswith(f"{whole}.")


def _first_to_run(module: nn.Module) -> Iterator[nn.Module]:
    yield module
    if type(module) is nn.Sequential and len(module):
        yield from _first_to_run(module[0])


def _is_callable(module: nn.Module) -> bool:
    return not isinstance(module, torch.jit.ScriptModule) and type(module).forward is not nn.Module.forward


def _changes(model: nn.Module, plan: Plan) -> dict[nn.Module, Change]:
    changes: dict[nn.Module, Change] = {}
    audit, is_eager = Audit(plan), plan.compile == "none"

    def find(path: str) -> nn.Module:
        module = model.get_submodule(path)
        return module if is_eager else uncompiled(module)

    def change(path: str) -> Change:
        """A pass may begin with any module around it, since a loop need not call the model itself."""
        names = path.split(".") if path else []
        for outer in (".".join(names[:length]) for length in range(len(names) + 1)):
            module = find(outer)
            if module not in changes and (outer == path or _is_callable(module)):
                changes[module] = Change(Site(plan, audit, outer))
        return changes[module]

    def site(ref: CallRef) -> Site:
        try:
            module = find(ref.module)
        except AttributeError:
            raise PlanError(f"{type(model).__name__} has no module `{ref.module}`") from None
        if not _is_callable(module):
            raise PlanError(f"{ref} is a {type(module).__name__}, which has no Python `forward` to recompute")
        return change(ref.module).site

    for region in plan.regions:
        for position, member in enumerate(region.members):
            site(member).memberships.append((region, position))
        first = _first_to_run(find(region.members[0].module))
        if is_eager and any(isinstance(m, nn.ReLU | nn.ReLU6 | nn.SiLU | nn.LeakyReLU) and m.inplace for m in first):
            raise PlanError(f"{region} cannot be recomputed: it changes its input in place")
    for each in changes.values():
        each.site.memberships = _outermost_first(each.site.memberships)
    named = [(kernel, region) for region in plan.regions for kernel in region.keep]
    for kernel, keeper in (*named, *((kernel, None) for kernel in plan.drop)):
        site(kernel.within).kernels.append((kernel, keeper))
    for kernel, during in plan.offload.items():
        site(kernel.within).offloaded.append(kernel)
        site(during).paces_copies = True
    heads = causal_models(model) if plan.loss_chunks else []
    if plan.loss_chunks and not heads:
        raise PlanError("`loss_chunks` needs a causal language model of transformers, with its standard loss")
    outputs = set(map(head_of, heads))
    for path, module in model.named_modules() if is_eager else modules_by_path(model):
        if (not is_eager or module in outputs) and _is_callable(module):
            change(path)  # Under compile its kernels are not its caller's own.
        parameter = cache_parameter(module)
        if builds_masks(module):
            audit.mask_builders.add(path)
        if is_quantised_layer(module) and (named or plan.drop or plan.offload):
            change(path).site.is_one_product = True
        if parameter is not None or module in heads or checkpointing_switches(module):
            change(path).cache_parameter = parameter
            change(path).loss_chunks = plan.loss_chunks if module in heads else 0
    for module, part in make_parts(model, plan, {module: each.site for module, each in changes.items()}).items():
        changes[module].part = part
    return changes
