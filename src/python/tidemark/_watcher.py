"""Finds the kernels that a plan names while the model runs."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from ._drops import Drops
from ._kernels import Args, Kwargs, Operator, operator_of
from ._plan import KernelRef, Plan, Region
from ._saving import Held

aten = torch.ops.aten
_ADD = aten.add.Tensor


class Kept:
    """Outputs that a region's first run leaves for its second.

    They are filed under a hash of all kernels so far, so a second run that takes another path gets none of them.
    """

    def __init__(self, region: Region) -> None:
        self.region = region
        self.trail = 0
        self.outputs: dict[int, tuple[list[Any], Any]] = {}

    def advance(self, func: Any, args: Args) -> bool:
        """False for autocast's casts of weights, which it caches and so may or may not run."""
        if func is aten._to_copy.default and args[0].requires_grad and args[0].is_leaf:
            return False
        self.trail = hash((self.trail, func))
        return True

    def put(self, result: Any) -> None:
        leaves, layout = tree_flatten(result)
        self.outputs[self.trail] = [Held(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves], layout

    def take(self) -> Any:
        leaves, layout = self.outputs.pop(self.trail, ((), None))
        if layout is None or not all(leaf.intact for leaf in leaves if isinstance(leaf, Held)):
            return None
        return tree_unflatten([leaf.tensor if isinstance(leaf, Held) else leaf for leaf in leaves], layout)


class _KernelMode(TorchDispatchMode):
    """Sees the kernels that run without any mode, and hands those that allocate or write to `run`."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self._product_site: tuple[int, int] | None = None

    def run(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        operator = operator_of(func)
        if operator is None:
            return func(*args, **kwargs)
        product_site, self._product_site = self._product_site, None
        if operator.family == "matmul":
            self._product_site = _call_site()
        elif func is _ADD and product_site and not types and product_site == _call_site():
            # `linear` and unfused attention add their bias or mask in place, but not when they see a mode. One Python
            # instruction that runs a product and then a sum is one of those.
            in_place = aten.add_.Tensor
            return self.run(in_place, operator_of(in_place) or operator, args, kwargs).detach()
        return self.run(func, operator, args, kwargs)


def _call_site() -> tuple[int, int]:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("torch._compile", "torch._dynamo")):
        frame = frame.f_back
    return id(frame.f_code), frame.f_lasti


class Watcher(_KernelMode):
    """Counts kernels by family in the forward pass, and drops or keeps the named ones."""

    def __init__(self, plan: Plan, drops: Drops | None) -> None:
        super().__init__()
        self._plan, self._drops = plan, drops
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._wanted: dict[tuple[str, int], tuple[KernelRef, Region | None]] = {}
        self.kept: Kept | None = None  # Of the outermost region, while one is running.

    @contextmanager
    def looking_for(self, kernels: Iterable[tuple[KernelRef, Region | None]]) -> Iterator[None]:
        """For one module call. Each kernel comes with the region that keeps it, or with None to be dropped."""
        wanted = {(ref.op, self._counts[ref.op] + ref.index): (ref, keeper) for ref, keeper in kernels}
        self._wanted.update(wanted)
        yield
        for key in wanted.keys() & self._wanted.keys():
            self._plan.warn_once(f"there is no {self._wanted.pop(key)[0]}")

    def run(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        if operator.written and self._drops:
            self._drops.before_write(func, operator, args, kwargs)
        family = operator.family
        if family is None:
            return func(*args, **kwargs)
        kept = self.kept
        on_trail = kept is not None and kept.advance(func, args)
        named = self._wanted.pop((family, self._counts[family]), None)
        self._counts[family] += 1
        if named is None:
            return func(*args, **kwargs)
        ref, keeper = named
        if keeper is None and kept is None and self._drops and not operator.written:
            return self._drops.run_dropped(func, operator, args, kwargs)
        result = func(*args, **kwargs)
        if kept and on_trail and kept.region is keeper and not operator.written and not operator.draws(args, kwargs):
            kept.put(result)
        else:
            self._plan.warn_once(f"{ref} cannot be {'kept' if keeper else 'dropped'}")
        return result


class Reuser(_KernelMode):
    """Hands out kept outputs in a region's second run."""

    def __init__(self, kept: Kept) -> None:
        super().__init__()
        self._kept = kept
        kept.trail = 0

    def run(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        result = self._kept.take() if operator.family and self._kept.advance(func, args) else None
        return func(*args, **kwargs) if result is None else result
