"""What capture and apply must know about transformers, timm and torchvision. None of them is imported here."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import nn

from ._kernels import Args, Kwargs

_CHECKPOINTING_SWITCHES = ("gradient_checkpointing", "grad_checkpointing", "memory_efficient")


def own_checkpointing(module: nn.Module) -> list[str]:
    """The attributes by which a module's own checkpointing is turned on. A plan takes its place."""
    return [name for name in _CHECKPOINTING_SWITCHES if vars(module).get(name) is True]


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


def has_cache(args: Args, kwargs: Kwargs) -> bool:
    caches = sys.modules.get("transformers.cache_utils")
    return caches is not None and any(isinstance(value, caches.Cache) for value in (*args, *kwargs.values()))


@contextmanager
def as_in_training() -> Iterator[None]:
    """Turns off two shortcuts of transformers that would make the graph differ from a real step."""
    replacements = {
        # When traced, it builds an attention mask that it leaves out in training unless there is padding.
        "is_tracing": ("transformers.masking_utils", lambda *_: False),
        # It marks what must stay in float32 only if autocast is on, but the graph is simulated with autocast too.
        "maybe_autocast": ("transformers", torch.autocast),
    }
    with ExitStack() as patches:
        for name, (prefix, replacement) in replacements.items():
            for path, module in list(sys.modules.items()):
                if path.startswith(prefix) and name in getattr(module, "__dict__", ()):
                    patches.enter_context(patch.object(module, name, replacement))
        yield
