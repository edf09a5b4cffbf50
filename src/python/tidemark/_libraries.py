"""What capture and apply must know about transformers, timm and torchvision. None of them is imported here."""

import inspect
import math
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, UntypedStorage, nn

from ._kernels import Args, Kwargs
from ._tensors import address_of, is_plain, plain_parts

_CHECKPOINTING_SWITCHES = ("gradient_checkpointing", "grad_checkpointing", "memory_efficient")


def checkpointing_switches(module: nn.Module) -> list[str]:
    """The attributes by which a module's own checkpointing is turned on. A plan takes its place."""
    return [
        name
        for name in _CHECKPOINTING_SWITCHES
        if isinstance(vars(module).get(name, getattr(type(module), name, None)), bool)
    ]


def logical_elements(parameter: nn.Parameter) -> int:
    """bitsandbytes packs two 4-bit weights into a byte."""
    shape = getattr(getattr(parameter, "quant_state", None), "shape", None)
    return parameter.numel() if shape is None else math.prod(shape)


def is_quantised_layer(module: nn.Module) -> bool:
    return type(module).__module__.startswith("bitsandbytes.")


def builds_masks(module: nn.Module) -> bool:
    """The trunk of a transformers model makes the attention mask, or leaves it out."""
    return hasattr(type(module), "base_model_prefix") and getattr(module, "base_model", None) is module


def is_under_fsdp(model: nn.Module) -> bool:
    return any("_is_fsdp_managed_module" in vars(module) for module in model.modules())


def is_sharding_unit(module: nn.Module) -> bool:
    """Whether `fully_shard` gathers weights around its calls."""
    return hasattr(type(module), "_get_fsdp_state")


_units: weakref.WeakKeyDictionary[UntypedStorage, weakref.ref[nn.Module] | None] = weakref.WeakKeyDictionary()


def unit_finder(model: nn.Module) -> Callable[[UntypedStorage], nn.Module | None] | None:
    """For a model with sharded weights: tells, while a weight is gathered, which unit did so."""
    if not torch.distributed.is_available() or not torch.distributed.is_initialized():
        return None
    if not is_under_fsdp(model):
        return None

    def unit_of(storage: UntypedStorage) -> nn.Module | None:
        if storage not in _units:
            owners = (
                unit
                for unit in reversed(list(filter(is_sharding_unit, model.modules())))
                if any(part.untyped_storage() is storage for each in unit.parameters() for part in plain_parts(each))
            )
            _units[storage] = next(map(weakref.ref, owners), None)
        unit = _units[storage]
        return unit() if unit else None

    return unit_of


def cache_parameter(module: nn.Module) -> int | None:
    """Where `use_cache` stands among the arguments of a transformers model that builds a cache by default."""
    if not hasattr(module, "base_model_prefix") or not getattr(getattr(module, "config", None), "use_cache", False):
        return None
    names = list(inspect.signature(module.forward).parameters)
    return names.index("use_cache") if "use_cache" in names else None


def without_default_cache(module: nn.Module, parameter: int, args: Args, kwargs: Kwargs) -> Kwargs:
    """Training never reads the key-value cache, which holds memory and cannot be filled twice."""
    trains = module.training or kwargs.get("labels") is not None
    asked = len(args) > parameter or kwargs.get("use_cache") is not None or kwargs.get("past_key_values") is not None
    return {**kwargs, "use_cache": False} if trains and not asked else kwargs


class _Aligned:
    """A tensor whose address is asked for only to see how it is aligned."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def data_ptr(self) -> int:
        tensor = self._tensor
        return int(address_of(tensor) + tensor.storage_offset() * tensor.itemsize) if is_plain(tensor) else 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tensor, name)


def checking_alignment_only() -> AbstractContextManager[Any]:
    """transformers' expert layers take addresses, which otherwise means that unseen code may write there."""
    experts = sys.modules.get("transformers.integrations.moe")
    check = getattr(experts, "_can_use_grouped_mm", None)
    if check is None:
        return nullcontext()
    return patch.object(
        experts, "_can_use_grouped_mm", lambda rows, weight, offs: check(_Aligned(rows), _Aligned(weight), offs)
    )


def _cast_adapter_input(layer: nn.Module, x: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    """PEFT skips the cast where the types are alike, as they are in an export but not under autocast."""
    return x.to(dtype) if x is not None and getattr(layer, "cast_input_dtype_enabled", True) else x


@contextmanager
def as_in_training() -> Iterator[None]:
    """Turns off shortcuts and checks of libraries that would make the graph differ from a real step."""
    replacements = {
        # It marks what must stay in float32 only if autocast is on, but the graph is simulated with autocast too.
        "maybe_autocast": ("transformers", torch.autocast),
        # Flex attention has no backward on a CPU, for which the meta device stands.
        "_validate_device": ("torch.nn.attention.flex_attention", lambda *_: None),
    }
    with ExitStack() as patches:
        patches.enter_context(checking_alignment_only())
        layer = getattr(sys.modules.get("peft.tuners.tuners_utils"), "BaseTunerLayer", None)
        if hasattr(layer, "_cast_input_dtype"):
            patches.enter_context(patch.object(layer, "_cast_input_dtype", _cast_adapter_input))
        for name, (prefix, replacement) in replacements.items():
            for path, module in list(sys.modules.items()):
                if path.startswith(prefix) and name in getattr(module, "__dict__", ()):
                    patches.enter_context(patch.object(module, name, replacement))
        yield
