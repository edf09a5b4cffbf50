"""Runs the calls of planned modules: which call this is, and which regions and kernels of the plan it touches."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from ._audit import Audit, Effects
from ._errors import PlanError
from ._kernels import Args, Kwargs
from ._ledger import Ledger
from ._libraries import checking_alignment_only, unit_finder
from ._names import KernelNames, Named
from ._plan import KernelRef, Plan, Region
from ._recipes import Frame
from ._recorder import Recorder
from ._saving import active_hook, foreign_pack, saving_with

Forward = Callable[..., Any]

# Of what a plan frees. A few small tensors that must be held do not undo it.
_MOST_STUCK = 0.1


@dataclass(eq=False)
class Site:
    """What a plan says about one module. It names no module, so a deep copy of the model has its own."""

    plan: Plan
    audit: Audit
    path: str
    memberships: list[tuple[Region, int]] = field(default_factory=list)  # With the position; the outermost first.
    kernels: list[Named] = field(default_factory=list)
    offloaded: list[KernelRef] = field(default_factory=list)
    paces_copies: bool = False  # Some tensors leave the device as it returns.
    is_one_product: bool = False  # As a plan counts kernels: those of a quantising library differ by device.


class _Thread(threading.local):
    current: "Pass | None" = None


_thread = _Thread()


def current_pass() -> "Pass | None":
    return _thread.current


@torch.compiler.disable  # type: ignore[untyped-decorator]
def run_planned(module: nn.Module, site: Site, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
    outer = _thread.current
    is_inner = outer is not None and outer.plan is site.plan
    # Under someone else's hooks, such as a checkpoint's, a call may be repeated alone, so it has to start afresh.
    if outer and is_inner and outer.hook == active_hook():
        return outer.call(module, site, forward, args, kwargs)
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    is_repeat = torch._C._current_graph_task_id() >= 0
    audited = not is_repeat and (is_inner or not site.path or not site.audit.passed)
    current = Pass(site.plan, module, site.audit.effects if audited else Effects(None))
    with current.running():
        result = current.call(module, site, forward, args, kwargs)
    if audited and not is_inner:
        _audit(module, site, result)
    return result


def _audit(module: nn.Module, site: Site, result: Any) -> None:
    audit, training = site.audit, module.training
    audit.note_bypassed(module, site.path)
    if not site.path:
        return audit.judge(training)

    # The loop calls parts of the model, so only the backward pass tells that it has called them all.
    def judge(_: Tensor) -> None:
        if not audit.passed:
            audit.judge(training)

    for leaf in tree_leaves(result):
        if isinstance(leaf, Tensor) and leaf.grad_fn:
            leaf.register_hook(judge)
    return None


class Pass:
    """One forward pass of the model, or of a part that the loop calls itself."""

    def __init__(self, plan: Plan, module: nn.Module, effects: Effects) -> None:
        self.plan, self.effects = plan, effects
        self.hook = active_hook()
        self.module: nn.Module | None = None  # The innermost one that is running.
        self._names = KernelNames(effects)
        self._recorder = Recorder(self._names, Ledger(unit_finder(module)), foreign_pack())
        self._calls: Counter[Site] = Counter()
        self._unfinished: dict[Region, tuple[Frame, set[int]]] = {}  # With the members so far.

    @contextmanager
    def running(self) -> Iterator[None]:
        outer, _thread.current = _thread.current, self
        recorder = self._recorder
        try:
            with ExitStack() as stack:
                if self.plan.drop or self.plan.offload:
                    stack.enter_context(self._saving())
                stack.enter_context(checking_alignment_only())
                stack.enter_context(recorder)
                yield
        finally:
            _thread.current = outer
            self._unfinished.clear()
            recorder.close()
        if recorder.stuck_bytes.total() > _MOST_STUCK * recorder.freed_bytes:
            (part, cause), _ = recorder.stuck_bytes.most_common(1)[0]
            self.effects.problems.append(f"{part} cannot be recomputed: {cause}")

    @contextmanager
    def _saving(self) -> Iterator[None]:
        if not torch._C._autograd._saved_tensors_hooks_is_enabled():  # type: ignore[attr-defined]
            raise PlanError(f"{self.plan.name} cannot be applied within a transform of torch.func")
        outer, self.hook = self.hook, self._recorder.pack
        try:
            with saving_with(self._recorder.pack):
                yield
        finally:
            self.hook = outer

    def call(self, module: nn.Module, site: Site, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
        ordinal = self._calls[site]
        self._calls[site] += 1
        regions = []
        if torch.is_grad_enabled():
            self.effects.called.add(site.path)
            regions = [(region, at) for region, at in site.memberships if region.members[at].covers(ordinal)]
        else:
            self.effects.idle.update(site.memberships)
        if len(regions) > 1:
            opened = {region: order for order, region in enumerate(self._unfinished)}
            regions.sort(key=lambda membership: opened.get(membership[0], len(opened)))
        wanted = self._names.look_for(
            (named for named in site.kernels if named[0].within.covers(ordinal)),
            (ref for ref in site.offloaded if ref.within.covers(ordinal)),
        )
        outer, self.module = self.module, module
        self._names.muted += site.is_one_product
        try:
            with ExitStack() as stack:
                for region, at in regions:
                    stack.enter_context(self._member(region, at, (args, kwargs)))
                result = forward(*args, **kwargs)
            if site.paces_copies:
                self._release_offloads(site.path, ordinal, result)
            return result
        finally:
            self.module = outer
            self._names.muted -= site.is_one_product
            self._names.give_up(wanted)

    def _release_offloads(self, path: str, ordinal: int, result: Any) -> None:
        """They start back, the latest first, when the gradient of the call's result is there."""
        staying, gone = [], []
        for ref, offload in self._recorder.offloads:
            during = self.plan.offload[ref]
            if during.module == path and during.covers(ordinal):
                offload.release()
                gone.append(weakref.ref(offload))
            else:
                staying.append((ref, offload))
        self._recorder.offloads = staying

        def prefetch(_: Any) -> None:
            for reference in reversed(gone):
                if (offload := reference()) and not offload.ran:
                    offload.prefetch()

        for leaf in tree_leaves(result) if gone else ():
            if isinstance(leaf, Tensor) and leaf.grad_fn:
                leaf.grad_fn.register_prehook(prefetch)

    @contextmanager
    def _member(self, region: Region, at: int, arguments: Any) -> Iterator[None]:
        frames = self._recorder.frames
        frame, members = self._unfinished.get(region, (None, set()))
        if frame is None or frame.outer is not (frames[-1] if frames else None) or frame in frames:
            frame, members = self._recorder.open_frame(region), set()
            self.effects.frames.setdefault(region, []).append(members)
            self._unfinished[region] = (frame, members)
        members.add(at)
        is_last = len(members) == len(region.members)
        if is_last:
            del self._unfinished[region]
        with self._within(frame, arguments):
            yield
        if is_last:
            frame.close()

    @contextmanager
    def region(self, name: str) -> Iterator[None]:
        """Recomputes code that is no module's call."""
        frame = self._recorder.open_frame(name)
        with self._within(frame, ()):
            yield
        frame.close()

    @contextmanager
    def _within(self, frame: Frame, arguments: Any) -> Iterator[None]:
        self._recorder.lend_inputs(frame, arguments)
        self._recorder.frames.append(frame)
        try:
            with self._saving():
                yield
        finally:
            self._recorder.frames.pop()
