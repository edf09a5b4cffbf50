"""Sees to it that a plan takes effect, or fails at the first step. Otherwise it would silently cost its saving."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import nn

from ._errors import PlanError, PlanWarning
from ._plan import CallRef, KernelRef, Plan, Region
from ._tensors import is_plain

# These run only for some layouts, for a batch with padding, or until autocast has cached them. Where they do not,
# there is nothing to free.
OCCASIONAL = {"clone", "_to_copy", "where", "scalar_tensor", "constant_pad_nd"}


@dataclass(eq=False)
class Effects:
    """What the forward passes of one step did."""

    storages_read: set[int] | None  # Only in the first step.
    called: set[str] = field(default_factory=set)
    bypassed: set[str] = field(default_factory=set)  # Modules whose weights were used without a call.
    kernels: dict[KernelRef, bool] = field(default_factory=dict)  # Those that ran, and whether as planned.
    frames: dict[Region, list[set[int]]] = field(default_factory=dict)  # The members in each run of a region.
    idle: set[tuple[Region, int]] = field(default_factory=set)  # Members that ran without gradients.
    problems: list[str] = field(default_factory=list)


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.passed = self._warned = False
        self.effects = Effects(set())
        self.mask_builders: set[str] = set()  # Modules whose own kernels depend on whether a batch has padding.

    def note_bypassed(self, module: nn.Module, path: str) -> None:
        """At the end of a pass that began with this module."""
        read = self.effects.storages_read
        compiled: tuple[str, ...] = ()  # The compiler carries out the plan for these, and we see no call.
        for name, part in module.named_modules(prefix=path) if read else ():
            if part._compiled_call_impl is not None or "_orig_mod" in part._modules:
                compiled += (f"{name}.",)
            weights = [weight for weight in part.parameters() if is_plain(weight)]
            used = read and weights and all(id(weight.untyped_storage()) in read for weight in weights)
            if used and not f"{name}.".startswith(compiled):
                self.effects.bypassed.add(name)

    def judge(self, training: bool) -> None:
        """Ends a step. A later one may differ for good reasons, such as a short last batch, and so may `eval()`."""
        problem = next(self._problems(), None)
        is_first = training and not self.passed
        self.passed |= training and problem is None
        self.effects = Effects(None if self.passed else set())
        if problem and is_first:
            raise PlanError(f"{self._plan.name} does not take effect: {problem}")
        if problem and training and not self._warned:
            self._warned = True
            advice = "Training is unchanged, but may take more memory than predicted."
            warnings.warn(f"{self._plan.name}: in this step {problem}. {advice}", PlanWarning, stacklevel=2)

    def _problems(self) -> Iterator[str]:
        effects = self.effects
        yield from effects.problems
        for region in self._plan.regions:
            frames = effects.frames.get(region, [])
            ran = set().union(*frames)
            if frames and ran not in frames:
                yield f"{region} falls apart, since its members do not run within one call of a module"
            for at, member in enumerate(region.members):
                if at not in ran and (region, at) not in effects.idle:
                    yield from self._why_not_called(member)
            yield from self._kernel_problems(region.keep, "kept")
        yield from self._kernel_problems(self._plan.drop, "dropped")
        yield from self._kernel_problems(tuple(self._plan.offload), "offloaded")

    def _kernel_problems(self, kernels: tuple[KernelRef, ...], fate: str) -> Iterator[str]:
        for kernel in kernels:
            outcome = kernel.within.module in self.mask_builders or self.effects.kernels.get(kernel)
            if outcome is False:
                yield f"{kernel} cannot be {fate}"
            elif outcome is None and kernel.within.module not in self.effects.called:
                yield from self._why_not_called(kernel.within)
            elif outcome is None and kernel.op not in OCCASIONAL:
                yield f"there is no {kernel}; plan for this run's device and precision"

    def _why_not_called(self, call: CallRef) -> Iterator[str]:
        """A layer that was skipped altogether, as by LayerDrop, holds nothing."""
        called, prefix = self.effects.called, f"{call.module}." if call.module else ""
        if call.module in called:
            yield f"there is no {call}"
        elif call.module in self.effects.bypassed or any(path.startswith(prefix) for path in called):
            yield f"{CallRef(call.module)} is never called, though its parts run; capture what the step really calls"
