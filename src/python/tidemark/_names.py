"""Finds the kernels that a plan names while the model runs."""

from collections import defaultdict
from collections.abc import Iterable

from torch import Tensor

from ._audit import Effects
from ._kernels import Operator
from ._plan import KernelRef, Region
from ._tensors import is_plain

Named = tuple[KernelRef, Region | None]  # With the region that keeps it, or with None to be dropped.


class KernelNames:
    """Counts the kernels of one forward pass by family."""

    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self.to_offload: KernelRef | None = None  # The latest kernel, if the plan offloads its result.
        self.muted = 0  # Within so many layers that count only with their matrix product.
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._wanted: dict[tuple[str, int], Named] = {}
        self._offloaded: dict[tuple[str, int], KernelRef] = {}

    def look_for(self, kernels: Iterable[Named], offloaded: Iterable[KernelRef]) -> list[tuple[str, int]]:
        """At the start of the module call that they are counted from. At its end, `give_up` takes the result."""
        wanted = {(ref.op, self._counts[ref.op] + ref.index): (ref, keeper) for ref, keeper in kernels}
        leaving = {(ref.op, self._counts[ref.op] + ref.index): ref for ref in offloaded}
        self._wanted |= wanted
        self._offloaded |= leaving
        return [*wanted, *leaving]

    def give_up(self, keys: list[tuple[str, int]]) -> None:
        for key in keys:
            self._wanted.pop(key, None)
            self._offloaded.pop(key, None)

    def next(self, operator: Operator, read: list[Tensor]) -> Named | None:
        if self._effects.storages_read is not None:
            self._effects.storages_read.update(id(tensor.untyped_storage()) for tensor in read if is_plain(tensor))
        self.to_offload = None
        if operator.family is None or (self.muted and operator.family != "matmul"):
            return None
        self._counts[operator.family] += 1
        key = (operator.family, self._counts[operator.family] - 1)
        named = self._wanted.pop(key, None)
        if self._offloaded and (ref := self._offloaded.pop(key, None)):
            self.to_offload = ref
            self._effects.kernels.setdefault(ref, False)
        if named:
            self._effects.kernels.setdefault(named[0], False)
        return named

    def took_effect(self, kernel: KernelRef) -> None:
        self._effects.kernels[kernel] = True
