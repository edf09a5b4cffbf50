"""What plans need to know about an ATen operator, read from its schema."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_FAMILIES = {
    **dict.fromkeys(("mm", "addmm", "bmm", "baddbmm"), "matmul"),
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"), "batch_norm"),
    "convolution": "conv",
    "native_layer_norm": "layer_norm",
    "native_group_norm": "group_norm",
    "native_dropout": "dropout",
}
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}


@dataclass(frozen=True)
class Operator:
    name: str
    family: str | None  # None unless it allocates its result.
    arguments: tuple[str, ...]
    written: tuple[str, ...]  # The arguments whose data it changes.
    seeded: bool

    def argument(self, name: str, args: Args, kwargs: Kwargs) -> Any:
        """None where the call leaves it out."""
        position = self.arguments.index(name) if name in self.arguments else len(args)
        return args[position] if position < len(args) else kwargs.get(name)

    def draws(self, args: Args, kwargs: Kwargs) -> bool:
        """Fused attention is tagged as random even without dropout."""
        return self.seeded and ("dropout_p" not in self.arguments or bool(self.argument("dropout_p", args, kwargs)))


@cache
def operator_of(func: Any) -> Operator | None:
    """None for views and queries, which neither allocate nor write."""
    schema = getattr(func, "_schema", None)
    if schema is None:
        return None
    name = schema.name.removeprefix("aten::")
    if name in _UNDECLARED_VIEWS or (torch.Tag.inplace_view in func.tags and not name.startswith(("resize", "set_"))):
        return None
    written = tuple(arg.name for arg in schema.arguments if arg.alias_info and arg.alias_info.is_write)
    allocates = any("Tensor" in str(result.type) and not result.alias_info for result in schema.returns)
    if not allocates and not written:
        return None
    fused_attention = name.startswith("_scaled_dot_product_")
    family = "attention" if fused_attention else _FAMILIES.get(name, name)
    arguments = tuple(arg.name for arg in schema.arguments)
    return Operator(
        name, family if allocates else None, arguments, written, torch.Tag.nondeterministic_seeded in func.tags
    )


def tensors_in(value: Any) -> list[torch.Tensor]:
    """The tensors of one argument or result of a kernel."""
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, list | tuple) else []
