"""Tells how a model is compiled, and compiles one for a while."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from .._plan import COMPILE_MODES
from .frames import new_frame
from .layers import layers_of, uncompiled


def is_compiled(function: Any) -> bool:
    return hasattr(function, "_torchdynamo_orig_callable")


def _compiled_modules(model: nn.Module) -> set[nn.Module]:
    return {
        uncompiled(module)
        for module in model.modules()
        if "_orig_mod" in module._modules or module._compiled_call_impl or is_compiled(vars(module).get("forward"))
    }


def compile_mode_of(wrapped: nn.Module, model: nn.Module) -> str:
    """As `--compile` has it. `wrapped` is what the loop calls: the model, or wrappers around it."""
    compiled = _compiled_modules(wrapped)
    if any(model in each.modules() for each in compiled):
        return "model"
    return "layers" if compiled.intersection(layers_of(model)) else "none"


@contextmanager
def compiling(model: nn.Module, mode: str, layers: Sequence[str], options: Mapping[str, Any] | None) -> Iterator[None]:
    """Leaves alone what is compiled already."""
    if mode not in COMPILE_MODES:
        raise ValueError(f"`compile` is one of {', '.join(COMPILE_MODES)}, not `{mode}`")
    modules = {"none": [], "model": [uncompiled(model)]}.get(mode)
    if modules is None and not (modules := layers_of(model, layers)):
        raise ValueError(f"{type(model).__name__} has no repeated layers to compile")
    compiled = _compiled_modules(model)
    frames: defaultdict[type, Any] = defaultdict(lambda: torch.compile(new_frame(), **options or {}))
    with ExitStack() as stack:
        for module in modules:
            if module not in compiled:
                call = partial(frames[type(module)], module._call_impl)
                stack.enter_context(patch.object(module, "_compiled_call_impl", call))
        yield
