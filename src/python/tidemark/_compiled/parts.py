"""What a plan asks of each module under torch.compile, and whether a call of it did so."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from .._audit import OCCASIONAL, Audit
from .._libraries import builds_masks
from .._passes import Site
from .._plan import CallRef, KernelRef, Plan, Region
from .layers import layers_of, modules_by_path

Name = tuple[str, int]  # A family, and an index among the call's own kernels.
UPSAMPLE = "upsample"  # Stands for all the families that begin so.
# Attention makes its own, unless it is given one. Under the compiler transformers always gives it one.
_CAUSAL_MASK = {"ones", "tril"}


class Shared:
    """What the parts of one model have in common."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.audit = Audit(replace(plan, regions=(), drop=(), offload={}))  # It is told the problems.
        self.planned: list[Part] = []
        self.variants = 1  # How many graphs the plan may make of one function.
        self.in_pass = False  # Whether Python itself runs a call of some part.
        self.frames: dict[Any, Callable[..., Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"frames": {}, "in_pass": False}


@dataclass(eq=False)
class Part:
    """Graphs are guarded on `signature`, which has no path, so layers with equal plans share theirs."""

    site: Site
    shared: Shared
    is_layer: bool = False
    makes_masks: bool = False
    skipped_with: "Part | None" = None  # The member of a list that it lies in, which a step may leave out.
    signature: str = ""
    subtree: str = ""  # The signatures of all the planned parts within it.
    named_calls: int = 0  # The calls that the plan tells apart.
    # Of the present pass. Compiled code writes them too, and would make a number symbolic.
    tally: str = ""
    ran: bool = False

    def note_call(self) -> str:
        """Gives the tally before it. Reading that guards the graph, so only parts that need it do."""
        self.ran = True
        before = self.tally if self.named_calls else ""
        if len(before) < self.named_calls:
            self.tally = before + "|"
        return before

    def is_planned(self) -> bool:
        return bool(self.site.memberships or self.site.kernels or self.site.offloaded)

    def refusal(self) -> str | None:
        """Why it must not be compiled."""
        site, plan = self.site, self.shared.plan
        if plan.compile != "none":
            return None
        is_whole = all(len(r.members) == 1 and r.members[0].call is None and not r.keep for r, _ in site.memberships)
        promises_peak = "peak_bytes" in plan.predicted and (self.is_planned() or not site.path)
        if is_whole and not (site.kernels or site.offloaded or promises_peak):
            return None
        return (
            f"{plan.name} was made for an eager step, but {CallRef(site.path)} runs under torch.compile, which holds "
            "other tensors. Plan with `--compile model` or `--compile layers`"
        )

    def must_be_compiled(self) -> bool:
        mode = self.shared.plan.compile
        return mode != "none" and (self.is_planned() or (self.is_layer if mode == "layers" else not self.site.path))


def make_parts(model: nn.Module, plan: Plan, sites: Mapping[nn.Module, Site]) -> dict[nn.Module, Part]:
    shared = Shared(plan)
    layers = set(layers_of(model, plan.layers)) if plan.compile == "layers" else set()
    parts = {module: Part(site, shared, module in layers, builds_masks(module)) for module, site in sites.items()}
    for part in parts.values():
        _sign(part)
    shared.planned = [part for part in parts.values() if part.is_planned()]
    for module, part in parts.items():
        within = [(path, parts[each]) for path, each in modules_by_path(module) if each in parts]
        part.subtree = "".join(f"{path}:{each.signature};" for path, each in within if each.is_planned())
    for _, container in modules_by_path(model):
        for member in container.children() if isinstance(container, nn.ModuleList | nn.ModuleDict) else ():
            within = [(path, parts[each]) for path, each in modules_by_path(member) if each in parts]
            for _, each in within:
                each.skipped_with = within[0][1]
    most_calls = max((part.named_calls for part in parts.values()), default=0)
    shared.variants = max(len({part.subtree for part in parts.values()}), 1) * (most_calls + 1)
    return parts


def _sign(part: Part) -> None:
    site = part.site
    regions = [(len(region.members), at, region.members[at].call) for region, at in site.memberships]
    kernels = [(ref.op, ref.index, keeper is None, ref.within.call) for ref, keeper in site.kernels]
    calls = [call for *_, call in regions] + [call for *_, call in kernels]
    part.named_calls = max((call + 1 for call in calls if call is not None), default=0)
    mode = part.shared.plan.compile
    part.signature = repr((mode, bool(part.refusal()), part.is_layer, regions, sorted(map(repr, kernels))))


def missing_calls(shared: Shared, count: Callable[[Part], int]) -> Iterator[str]:
    """At the end of a pass of the whole model. A layer that was skipped, as by LayerDrop, holds nothing."""
    for part in shared.planned:
        calls, path = count(part), part.site.path
        if 0 < calls < part.named_calls:
            yield f"there is no {CallRef(path, part.named_calls - 1)}"
        elif not calls and not (part.skipped_with and not count(part.skipped_with)):
            yield f"{CallRef(path)} is never called; capture what the step really calls"


@dataclass(eq=False)
class Call:
    """One call of a part."""

    part: Part
    is_training: bool
    ordinal: int = 0
    region: object = None  # Stands for the run of the outermost region that it lies in.
    in_forward: bool = False  # Its hooks come before that.
    # For each of its own kernels so far, by family: whether it is recomputed, or None if nothing could hold it.
    fates: defaultdict[str, list[bool | None]] = field(default_factory=lambda: defaultdict(list))

    def membership(self) -> tuple[Region, int] | None:
        covering = (each for each in self.part.site.memberships if each[0].members[each[1]].covers(self.ordinal))
        return next(covering, None)

    def names(self) -> dict[Name, tuple[KernelRef, bool]]:
        """With whether the kernel is dropped, rather than kept."""
        named = (each for each in self.part.site.kernels if each[0].within.covers(self.ordinal))
        return {
            (UPSAMPLE if ref.op.startswith(UPSAMPLE) else ref.op, ref.index): (ref, keeper is None)
            for ref, keeper in named
        }

    def problems(self) -> Iterator[str]:
        """Once it has ended. In `eval()` a module may run other kernels, and one that makes masks does so anyway."""
        names = self.names() if self.is_training and not self.part.makes_masks else {}
        for (family, _), (ref, is_dropped) in names.items():
            fates = self.fates[family]
            if ref.index >= len(fates):
                if ref.op not in OCCASIONAL | _CAUSAL_MASK:
                    yield (
                        f"there is no {ref} in the compiled graph; plan for this run's device and precision, "
                        "and see that the compiler traces that module"
                    )
            elif fates[ref.index] not in (None, is_dropped):
                yield f"{ref} cannot be {'dropped' if is_dropped else 'kept'} under torch.compile"
