"""A dispatch mode under which the kernels are those, and give the bits, of a run without any mode."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from ._kernels import Args, Kwargs, Operator, operator_of

_C: Any = torch._C
_ADD, _ADD_IN_PLACE = torch.ops.aten.add.Tensor, torch.ops.aten.add_.Tensor
_set_excluded = _C._dispatch_tls_set_dispatch_key_excluded
# A mode turns these off, though a kernel's own calls of other operators rely on them.
_LAZY_VALUES = (DispatchKey.Conjugate, DispatchKey.Negative, DispatchKey.ZeroTensor)
_AUTOCAST = {"cpu": DispatchKey.AutocastCPU, "cuda": DispatchKey.AutocastCUDA}


class KernelMode(TorchDispatchMode):
    """Hands the kernels that allocate or write to `run`."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self._product_site: tuple[int, int] | None = None

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or a compiled part of the model would silently run uncompiled."""
        return True

    def run(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        raise NotImplementedError

    def meet_subclasses(self, args: Args) -> None:
        pass

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        operator = operator_of(func)
        if operator is None:
            return func(*args, **kwargs)
        if types and any(each is not torch.Tensor for each in types):
            self.meet_subclasses(args)
            return NotImplemented  # A subclass goes first, and we see the kernels that it runs.
        for key in _LAZY_VALUES:
            _set_excluded(key, False)
        if operator.foreign and operator.arguments:
            _resume_autocast(func)
        product_site, self._product_site = self._product_site, None
        if operator.family == "matmul":
            self._product_site = _call_site()
        elif func is _ADD and product_site and product_site == _call_site():
            # `linear` and unfused attention add their bias or mask in place, but not when they see a mode. One Python
            # instruction that runs a product and then a sum is one of those.
            return self.run(_ADD_IN_PLACE, operator_of(_ADD_IN_PLACE) or operator, args, kwargs).detach()
        return self.run(func, operator, args, kwargs)


def _resume_autocast(func: Any) -> None:
    """Autocast reaches into an operator that has no rule of its own."""
    with torch.overrides.enable_reentrant_dispatch():
        enabled = [key for kind, key in _AUTOCAST.items() if torch.is_autocast_enabled(kind)]
    for key in enabled:
        if not _C._dispatch_has_kernel_for_dispatch_key(func.name(), key):
            _set_excluded(key, False)


def _call_site() -> tuple[int, int]:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("torch._compile", "torch._dynamo")):
        frame = frame.f_back
    return id(frame.f_code), frame.f_lasti


def out_of_sight() -> AbstractContextManager[Any]:
    """For kernels that are run again during a forward pass, as for a gradient penalty: they are not the model's."""
    watched = any(isinstance(mode, KernelMode) for mode in _get_current_dispatch_mode_stack())
    return _C._DisableTorchDispatch() if watched else nullcontext()
