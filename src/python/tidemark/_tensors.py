"""Tensors as the dispatcher's kernels see them: a layout over a storage."""

from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

_C: Any = torch._C
_NO_DISPATCH = Tensor.__torch_dispatch__


class Unobserved:
    """Hides our own handling of tensors from modes, subclasses and autograd."""

    __slots__ = ("_guards",)

    def __enter__(self) -> None:
        self._guards = (_C._DisableTorchDispatch(), _C.DisableTorchFunction(), _C._AutoDispatchBelowAutograd())
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *_: object) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(None, None, None)


def is_plain(tensor: Tensor) -> bool:
    """Whether a storage and a Geometry say all there is to say about it."""
    return (
        type(tensor).__torch_dispatch__ is _NO_DISPATCH
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta or tensor._is_zerotensor())
        and _C._has_storage(tensor)
    )


def plain_parts(tensor: Any) -> list[Tensor]:
    """Itself, or those within a subclass such as DTensor."""
    if not is_traceable_wrapper_subclass(tensor):
        return [tensor] if isinstance(tensor, Tensor) and is_plain(tensor) else []
    return [part for name in tensor.__tensor_flatten__()[0] for part in plain_parts(getattr(tensor, name))]


def is_weight(tensor: Tensor) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return isinstance(base, nn.Parameter) or (base.is_leaf and base.requires_grad)


class Geometry(NamedTuple):
    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: Any
    dtype: torch.dtype
    conjugate: bool
    negative: bool

    @classmethod
    def of(cls, t: Tensor) -> "Geometry":
        return cls(t.shape, t.stride(), t.storage_offset(), t.dtype, t.is_conj(), t.is_neg())

    def over(self, storage: torch.UntypedStorage) -> Tensor:
        tensor = torch.empty(0, dtype=self.dtype, device=storage.device)
        tensor.set_(storage, self.offset, self.size, self.stride)
        if self.conjugate:
            _C._set_conj(tensor, True)
        if self.negative:
            _C._set_neg(tensor, True)
        return tensor


def whole(storage: torch.UntypedStorage) -> Tensor:
    return Geometry((storage.nbytes(),), (1,), 0, torch.uint8, False, False).over(storage)


def seal(tensor: Tensor) -> bool:
    """Marks a storage as copy-on-write. Any code that asks for its address to write to breaks the seal.

    False for memory that PyTorch does not own alone, such as NumPy's or another process's.
    """
    with suppress(RuntimeError):
        return tensor.untyped_storage().resizable() and torch._lazy_clone(tensor) is not None
    return False


is_sealed = _C._is_cow_tensor
address_of = _C._data_address  # Of its storage, without breaking the seal.


def unseal(storage: torch.UntypedStorage) -> None:
    """It copies the data if a lazy clone still shares it."""
    storage.data_ptr()


def checksum(tensor: Tensor) -> Tensor:
    """Of its bits and their places. It stays on the device, so that nothing waits for it."""
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    data = tensor.resolve_conj().resolve_neg().permute(order).contiguous().view(-1)
    data = data.as_strided((data.numel(),), (1,)).view(torch.uint8)
    if data.storage_offset() % 8:
        data = data.clone()
    row = 8192
    body = data.numel() // row * row
    rows = data[:body].view(torch.int64).view(-1, row // 8).sum(1)
    sums = torch.cat([rows, data[body:].long()])
    return (sums * torch.arange(1, 2 * len(sums) + 1, 2, device=sums.device)).sum()


def bytes_of(tensors: list[Tensor], device: torch.device) -> int:
    storages = {each.untyped_storage() for each in tensors if each.device == device and each.layout is torch.strided}
    return sum(storage.nbytes() for storage in storages)
