"""The forms in which a tensor waits for the backward pass. Each gives what autograd itself would."""

import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, UntypedStorage
from torch.autograd.function import BackwardCFunction

from ._errors import PlanError
from ._recipes import Frame
from ._sources import Changed, Source, Survivor
from ._tensors import Geometry, Unobserved

_NOTHING = torch.empty(0, device="cpu")


class Saved(Protocol):
    def get(self) -> Tensor: ...


Pack = Callable[[Tensor], Saved]


def _is_result(tensor: Tensor) -> bool:
    """Whether the node that saves it made it. Autograd saves an alias of a result, and any other tensor itself."""
    node: Any = tensor.grad_fn
    if node is None or isinstance(node, BackwardCFunction):
        return node is not None
    return bool(node._sequence_nr() + 1 >= torch._C._autograd._get_sequence_nr())


def _alias(tensor: Tensor) -> Tensor:
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return tensor.detach()
    with Unobserved():
        return tensor.detach()


class Held:
    """The tensor itself. Hooks turn off autograd's check for in-place changes, so it is made here."""

    __slots__ = ("_tensor", "_version")

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = _alias(tensor) if _is_result(tensor) else tensor
        self._version = tensor._version

    def get(self) -> Tensor:
        if self._tensor._version != self._version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an inplace operation: "
                f"it is at version {self._tensor._version}; expected version {self._version} instead"
            )
        return self._tensor


class Freed(Held):
    """A tensor without its data, which a source gives back. It still shares the original's version."""

    __slots__ = ("__weakref__", "_geometry", "_original", "source", "survivor")

    def __init__(self, tensor: Tensor, source: Source) -> None:
        self.source: Source | None = source
        self.survivor: Survivor | None = None
        self._geometry = Geometry.of(tensor)
        self._original = None if _is_result(tensor) else weakref.ref(tensor)
        self._version = tensor._version
        with Unobserved():
            self._tensor = tensor.detach()
            self._tensor.data = _NOTHING

    def hold(self, storage: UntypedStorage) -> None:
        """Falls back on the original, for what happens to it from now on cannot be repeated."""
        with Unobserved():
            self._tensor.data = self._geometry.over(storage)
        self.source = None

    def follow_original(self, storage: UntypedStorage | None) -> None:
        """After `tensor.data = other`, backward gets the other."""
        original = self._original() if self._original else None
        if original is not None and original.untyped_storage() is not storage:
            self._tensor, self.source = original, None

    def get(self) -> Tensor:
        if self.survivor and self.survivor.storage is not None:
            self.follow_original(self.survivor.storage)
        tensor = super().get()
        if self.source is None:
            return tensor
        if self.survivor:
            self.survivor.settle()
        storage = self.survivor.storage if self.survivor else None
        storage = self.source.get() if storage is None else storage
        with Unobserved():
            return self._geometry.over(storage)


class InRegion:
    """Whatever a region saves sets off its second run, and keeps it alive."""

    __slots__ = ("_frame", "_saved")

    def __init__(self, frame: Frame, saved: Saved) -> None:
        self._frame, self._saved = frame, saved

    def get(self) -> Tensor:
        self._frame.needed()
        try:
            return self._saved.get()
        except Changed as reason:
            raise PlanError(f"{self._frame.name} cannot be recomputed: {reason}") from None


class Wrapped:
    """A subclass, such as a DTensor, saved as the tensors within it."""

    def __init__(self, tensor: Any, pack: Pack) -> None:
        names, context = tensor.__tensor_flatten__()
        inner = {name: getattr(tensor, name) for name in names}
        self._parts = {name: pack(part) for name, part in inner.items() if isinstance(part, Tensor)}
        self._others = {name: part for name, part in inner.items() if name not in self._parts}  # Such as its mesh.
        self._kind, self._rest = type(tensor), (context, tensor.shape, tensor.stride())

    def get(self) -> Tensor:
        parts = {name: part.get() for name, part in self._parts.items()} | self._others
        tensor: Tensor = self._kind.__tensor_unflatten__(parts, *self._rest)
        return tensor


class _Foreign:
    """Packed by hooks that the user set up around the model, such as `save_on_cpu`."""

    __slots__ = ("_packed", "_unpack")

    def __init__(self, packed: Any, unpack: Callable[[Any], Tensor]) -> None:
        self._packed, self._unpack = packed, unpack

    def get(self) -> Tensor:
        return self._unpack(self._packed)


def _top_hooks() -> Any:
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


def active_hook() -> object:
    """Identifies the saved-tensor hooks in force; None if there are none."""
    top = _top_hooks()
    return top and top[0]


def foreign_pack() -> Pack | None:
    """Saves a tensor with the hooks in force, if there are any."""
    top = _top_hooks()
    if top is None:
        return None
    pack, unpack = top
    return lambda tensor: _Foreign(pack(tensor), unpack)


def _unpack(saved: Saved) -> Tensor:
    return saved.get()


def saving_with(pack: Pack) -> torch.autograd.graph.saved_tensors_hooks:
    return torch.autograd.graph.saved_tensors_hooks(pack, _unpack)
