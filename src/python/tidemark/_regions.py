"""Recomputed regions: non-reentrant checkpoints that may stretch over several module calls."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten

from ._ambient import AutocastState, Constants, ModuleState, RandomState
from ._errors import PlanError
from ._fingerprint import fingerprint
from ._kernels import Args, Kwargs
from ._plan import Region
from ._saving import Held, Pack, Saved, version_of, was_freed
from ._watcher import Kept, Reuser

Run = Callable[[Args, Kwargs], Any]


class _Value(NamedTuple):
    """A tensor among a member's arguments: an input of the region, or what an earlier member returned."""

    number: int


class _Input(NamedTuple):
    saved: Saved
    requires_grad: bool
    is_leaf: bool

    def get(self) -> Tensor:
        """What operators save depends on `requires_grad`, and what autocast caches on `is_leaf`."""
        tensor = self.saved.get().detach().requires_grad_(self.requires_grad)
        return tensor if self.is_leaf else torch.ops.aten.alias.default(tensor)


@dataclass
class _Member:
    run_again: Run
    leaves: list[Any]
    layout: TreeSpec
    objects: list[Any]  # The fingerprints of the leaves that are not tensors.
    random: RandomState | None  # None if it goes on from the member before.
    autocast: AutocastState
    state: ModuleState
    results: dict[int, int]  # The value's number for each tensor among the leaves of its result.

    def fingerprints(self) -> list[Any]:
        return [fingerprint(leaf) for leaf in self.leaves if type(leaf) is not _Value]


class _Placeholder:
    """What autograd holds for a tensor saved inside a region. The last of them frees the region."""

    __slots__ = ("__weakref__", "frame", "held", "kind")

    def __init__(self, frame: "Frame", tensor: Tensor) -> None:
        self.frame = frame
        self.kind = (tensor.shape, tensor.dtype)
        self.held: Held | None = None

    def get(self) -> Tensor:
        if self.held is None:
            self.frame.run_again()
        held, self.held = self.held, None
        assert held is not None
        return held.get()


class _LastTensorSaved(Exception):
    pass


class Frame:
    """One region in one forward pass."""

    def __init__(self, region: Region, second_pass: Callable[[Pack], AbstractContextManager[Any]]) -> None:
        self.region = region
        self.kept = Kept(region)
        self._second_pass = second_pass
        self._members: list[_Member] = []
        self._inputs: dict[int, _Input] = {}
        self._last_taker: dict[int, int] = {}
        self._known: dict[int, tuple[weakref.ref[Tensor], int, int]] = {}  # By id: the tensor, its version and number.
        self._numbers = 0
        self._weight: Tensor | None = None  # One of the latest member that has any.
        self._random_after: list[bytes] = []
        self._placeholders: list[weakref.ref[_Placeholder]] = []

    @property
    def can_go_on(self) -> bool:
        """Not past the end of an FSDP unit: its weights are there only during its own backward pass."""
        return self._weight is None or not was_freed(self._weight)

    def pack(self, tensor: Tensor) -> Saved:
        placeholder = _Placeholder(self, tensor)
        self._placeholders.append(weakref.ref(placeholder))
        return placeholder

    def run_member(
        self,
        module: nn.Module,
        constants: Constants,
        run: Run,
        run_again: Run,
        call: tuple[Args, Kwargs],
        save_input: Pack,
    ) -> Any:
        given, layout = tree_flatten(call)
        tensors = [leaf for leaf in given if isinstance(leaf, Tensor)]
        leaves = [self._take(leaf, save_input) if isinstance(leaf, Tensor) else leaf for leaf in given]
        held = [
            (tensor, version_of(tensor))
            for tensor, leaf in zip(given, leaves, strict=True)
            if type(leaf) is _Value and leaf.number in self._inputs
        ]
        self._weight = next(module.parameters(), self._weight)
        devices = {tensor.device for tensor in (*tensors, self._weight) if tensor is not None}
        random: RandomState | None = RandomState.of_devices(devices)
        if random and self._members and random.digest() == self._random_after:
            random = None
        state = ModuleState(module, constants)
        member = _Member(run_again, leaves, layout, [], random, AutocastState(devices), state, {})
        member.objects = member.fingerprints()
        self._members.append(member)

        result = run(*call)

        try:
            state.after_call(constants)
            if any(version_of(tensor) != version for tensor, version in held):
                raise PlanError("it changes its input in place")
            if member.fingerprints() != member.objects:
                raise PlanError("it changes an object that it is given")
        except PlanError as reason:
            raise PlanError(f"{self.region} cannot be recomputed: {reason}") from None
        if len(self._members) < len(self.region.members):
            self._random_after = RandomState.of_devices(devices).digest()
            for position, leaf in enumerate(tree_leaves(result)):
                if isinstance(leaf, Tensor) and self._number_of(leaf) not in self._inputs:
                    member.results[position] = self._remember(leaf)
        return result

    def _number_of(self, tensor: Tensor) -> int | None:
        reference, version, number = self._known.get(id(tensor), (None, 0, None))
        return number if reference and reference() is tensor and version_of(tensor) == version else None

    def _remember(self, tensor: Tensor) -> int:
        self._numbers += 1
        self._known[id(tensor)] = (weakref.ref(tensor), version_of(tensor), self._numbers)
        return self._numbers

    def _take(self, tensor: Tensor, save_input: Pack) -> _Value:
        number = self._number_of(tensor)
        if number is None:
            number = self._remember(tensor)
            self._inputs[number] = _Input(save_input(tensor), tensor.requires_grad, tensor.is_leaf)
        self._last_taker[number] = len(self._members)
        return _Value(number)

    def run_again(self) -> None:
        """Fills every placeholder that is still wanted."""
        waiting = self._placeholders[::-1]

        def fill(tensor: Tensor) -> Saved:
            held, placeholder = Held(tensor), waiting.pop()() if waiting else None
            if placeholder is not None:
                if placeholder.kind != (tensor.shape, tensor.dtype):
                    raise self._took_another_path()
                placeholder.held = held
            if not waiting:
                raise _LastTensorSaved
            return held

        with torch.enable_grad(), suppress(_LastTensorSaved), ExitStack() as stack:
            inputs = {number: value.get() for number, value in self._inputs.items()}
            stack.enter_context(self._second_pass(fill))
            if self.kept.outputs:
                stack.enter_context(Reuser(self.kept))
            values = dict(inputs)
            for position, member in enumerate(self._members):
                if member.random:
                    stack.enter_context(member.random.replayed())
                self._run_member_again(position, values)
        if waiting:
            raise self._took_another_path()

    def _run_member_again(self, position: int, values: dict[int, Tensor]) -> None:
        member = self._members[position]
        if member.fingerprints() != member.objects:
            raise PlanError(f"{self.region} cannot be recomputed: an object that it was given has changed since")
        leaves = [values[leaf.number] if type(leaf) is _Value else leaf for leaf in member.leaves]
        with member.autocast.replayed(), member.state.replayed():
            results = tree_leaves(member.run_again(*tree_unflatten(leaves, member.layout)))
        for leaf in member.leaves:
            if type(leaf) is _Value and self._last_taker[leaf.number] == position:
                values.pop(leaf.number, None)
        values.update({number: results[at] for at, number in member.results.items() if number in self._last_taker})

    def _took_another_path(self) -> PlanError:
        return PlanError(f"{self.region} cannot be recomputed: its second run saved other tensors than its first")
