"""The forms in which a tensor waits for the backward pass."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class Saved(Protocol):
    def get(self) -> Tensor: ...


Pack = Callable[[Tensor], Saved]


def is_plain(tensor: Tensor) -> bool:
    """Whether a storage, sizes, strides and a type say all there is to say about it."""
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_conj() or tensor.is_neg())
    )


def was_freed(tensor: Tensor) -> bool:
    """FSDP shrinks the storage of weights that it is done with."""
    return is_plain(tensor) and tensor.numel() > 0 and tensor.untyped_storage().nbytes() == 0


def _detached(tensor: Tensor) -> Tensor:
    # Inside a dispatch mode the key that shares version counters is off.
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, False):
        if type(tensor) not in (Tensor, nn.Parameter):
            return tensor.detach()
        with torch._C._DisableTorchDispatch():
            return tensor.detach()


def version_of(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


class Held:
    """The tensor itself. Hooks turn off autograd's check for in-place changes, so it is made here."""

    __slots__ = ("tensor", "version")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = _detached(tensor)  # Its own grad_fn would close a reference cycle.
        self.version = version_of(tensor)

    @property
    def intact(self) -> bool:
        return version_of(self.tensor) == self.version

    def get(self) -> Tensor:
        if not self.intact:
            raise RuntimeError(
                f"a tensor of shape {list(self.tensor.shape)} that the backward pass needs, or recomputes from, "
                "has been modified by an inplace operation"
            )
        return self.tensor


class _Foreign:
    """Packed by hooks that the user set up around the model, such as `save_on_cpu`."""

    __slots__ = ("packed", "unpack")

    def __init__(self, packed: Any, unpack: Callable[[Any], Tensor]) -> None:
        self.packed, self.unpack = packed, unpack

    def get(self) -> Tensor:
        return self.unpack(self.packed)


def _top_hooks() -> Any:
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


def active_hook() -> object:
    """Identifies the saved-tensor hooks in force; None if there are none."""
    top = _top_hooks()
    return top and top[0]


def active_pack() -> Pack:
    """Saves a tensor as autograd would at this point."""
    top = _top_hooks()
    if top is None:
        return Held
    pack, unpack = top
    return lambda tensor: _Foreign(pack(tensor), unpack)


def _unpack(saved: Saved) -> Tensor:
    return saved.get()


def saving_with(pack: Pack) -> torch.autograd.graph.saved_tensors_hooks:
    return torch.autograd.graph.saved_tensors_hooks(pack, _unpack)
