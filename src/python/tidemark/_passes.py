"""Runs the calls of planned modules: which call this is, and which regions and kernels of the plan it touches."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from ._ambient import Constants
from ._drops import Drops
from ._kernels import Args, Kwargs
from ._libraries import has_cache
from ._plan import KernelRef, Plan, Region
from ._regions import Frame
from ._saving import Pack, active_hook, active_pack, saving_with
from ._watcher import Watcher

Forward = Callable[..., Any]
Membership = tuple[Region, int]  # With the position among its members.


@dataclass(eq=False)
class Site:
    """What a plan says about one module. It names no module, so a deep copy of the model has its own."""

    plan: Plan
    memberships: list[Membership] = field(default_factory=list)  # The longest regions first.
    kernels: list[tuple[KernelRef, Region | None]] = field(default_factory=list)
    constant_buffers: Constants = field(default_factory=set)


class _Thread(threading.local):
    current: "_Pass | None" = None


_thread = _Thread()


def run_planned(module: nn.Module, site: Site, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
    current = _thread.current
    # Under someone else's hooks, such as a checkpoint's, a call may be repeated alone, so it has to start afresh.
    if current and current.plan is site.plan and current.hook is active_hook():
        return current.call(module, site, forward, args, kwargs)
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    with _first_pass(site.plan) as current:
        return current.call(module, site, forward, args, kwargs)


@contextmanager
def _first_pass(plan: Plan) -> Iterator["_Pass"]:
    current = _Pass(plan, [])
    with ExitStack() as stack:
        stack.enter_context(current.running())
        drops = Drops(current.pack) if plan.drop else None
        if drops:
            stack.callback(drops.close)
            stack.enter_context(current.saving(drops.pack))
        if plan.names_kernels:
            current.watcher = Watcher(plan, drops)
            stack.enter_context(current.watcher)
        yield current


@contextmanager
def _second_pass(plan: Plan, history: list[int], pack: Pack) -> Iterator[None]:
    current = _Pass(plan, history)
    with current.running(), current.saving(pack):
        yield


def _run_again(
    module: nn.Module, site: Site, forward: Forward, inner: list[Membership], position: int, args: Args, kwargs: Kwargs
) -> Any:
    current = _thread.current
    assert current is not None
    current.position = position
    return current.enter_regions(module, site, forward, inner, args, kwargs)


class _Pass:
    """One forward pass of the model, or the second run of a region."""

    def __init__(self, plan: Plan, history: list[int]) -> None:
        self.plan = plan
        self.pack = active_pack()
        self.hook = active_hook()
        self.watcher: Watcher | None = None
        self.position = 0  # In the history.
        self._history = history  # The ordinal of each call so far; a second run reads them back.
        self._calls: Counter[Site] = Counter()
        self._frame: Frame | None = None  # The innermost one running.
        self._spans: dict[Region, tuple[Frame, Frame | None, int]] = {}  # Unfinished: its outer frame and next member.

    @contextmanager
    def running(self) -> Iterator[None]:
        outer, _thread.current = _thread.current, self
        try:
            yield
        finally:
            _thread.current = outer
            self._spans.clear()

    @contextmanager
    def saving(self, pack: Pack, frame: Frame | None = None) -> Iterator[None]:
        outer = self.pack, self.hook, self._frame
        self.pack, self.hook, self._frame = pack, pack, frame
        try:
            with saving_with(pack):
                yield
        finally:
            self.pack, self.hook, self._frame = outer

    def call(self, module: nn.Module, site: Site, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
        if self.position == len(self._history):
            self._history.append(self._calls[site])
            self._calls[site] += 1
        ordinal = self._history[self.position]
        self.position += 1

        regions = [(region, at) for region, at in site.memberships if region.members[at].covers(ordinal)]
        if regions and has_cache(args, kwargs):
            self.plan.warn_once(f"{regions[0][0]} is not recomputed, since it is given a key-value cache")
            regions = []
        if not torch.is_grad_enabled():
            regions = []
        if len(regions) > 1:
            opened = {region: order for order, region in enumerate(self._spans)}
            regions.sort(key=lambda membership: opened.get(membership[0], len(opened)))
        kernels = [named for named in site.kernels if named[0].within.covers(ordinal)]
        with self.watcher.looking_for(kernels) if self.watcher and kernels else nullcontext():
            return self.enter_regions(module, site, forward, regions, args, kwargs)

    def enter_regions(
        self, module: nn.Module, site: Site, forward: Forward, regions: list[Membership], args: Args, kwargs: Kwargs
    ) -> Any:
        if not regions:
            return forward(*args, **kwargs)
        (region, at), inner = regions[0], regions[1:]
        frame = self._frame_for(region, at)
        watcher = self.watcher if self._frame is None else None

        def run(args: Args, kwargs: Kwargs) -> Any:
            if watcher:
                watcher.kept = frame.kept
            try:
                with self.saving(frame.pack, frame):
                    return self.enter_regions(module, site, forward, inner, args, kwargs)
            finally:
                if watcher:
                    watcher.kept = None

        again = partial(_run_again, module, site, forward, inner, self.position)
        return frame.run_member(module, site.constant_buffers, run, again, (args, kwargs), self.pack)

    def _frame_for(self, region: Region, at: int) -> Frame:
        """A span whose members come out of order, or within different regions, falls apart into shorter ones."""
        frame, outer, expected = self._spans.get(region, (None, None, 0))
        if frame is None or outer is not self._frame or expected != at or not frame.can_go_on:
            if at > 0:
                self.plan.warn_once(f"{region} is recomputed in pieces")
            frame = Frame(region, partial(_second_pass, self.plan, self._history))
        if at + 1 < len(region.members):
            self._spans[region] = (frame, self._frame, at + 1)
        else:
            self._spans.pop(region, None)
        return frame
