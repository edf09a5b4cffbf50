"""What plans need to know about an operator, read from its schema."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from ._families import family_of

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}
_REDISTRIBUTING = {"all_gather_into_tensor", "reduce_scatter_tensor", "all_reduce", "all_to_all_single"}
_STATISTICS = ("running_mean", "running_var")


@dataclass(frozen=True)
class Operator:
    name: str
    family: str | None  # None unless it allocates its result.
    arguments: tuple[str, ...] = ()
    written: tuple[str, ...] = ()  # The arguments whose data it changes.
    seeded: bool = False
    foreign: bool = True  # Not ATen's own, so nothing is known of what it does inside.
    communicates: bool = False
    redistributes: bool = False  # A collective that only makes a new tensor, as those of DTensors do.

    def argument(self, name: str, args: Args, kwargs: Kwargs) -> Any:
        """None where the call leaves it out."""
        position = self.arguments.index(name) if name in self.arguments else len(args)
        return args[position] if position < len(args) else kwargs.get(name)

    def draws(self, args: Args, kwargs: Kwargs) -> bool:
        """Fused attention is tagged as random even without dropout."""
        if not self.seeded:
            return self.foreign
        return "dropout_p" not in self.arguments or bool(self.argument("dropout_p", args, kwargs))

    def statistics(self, args: Args, kwargs: Kwargs) -> tuple[str, ...]:
        """The running statistics that it updates without declaring so. They do not affect its result."""
        if self.family == "batch_norm":
            return _STATISTICS if self.argument("training", args, kwargs) else ()
        return _STATISTICS if self.name.startswith(("batch_norm_update_stats", "batch_norm_gather_stats")) else ()

    def repeatable(self, args: Args, kwargs: Kwargs) -> bool:
        """cuDNN's recurrent layers draw from a state of their own."""
        own_state = "dropout_state" in self.arguments and bool(self.argument("dropout", args, kwargs))
        return not (self.communicates or own_state or self.name == "record_stream")


@cache
def operator_of(func: Any) -> Operator | None:
    """None for views and queries, which neither allocate nor write."""
    if isinstance(func, torch._ops.HigherOrderOperator):
        return Operator(func.name(), func.name())
    schema = func._schema
    name = schema.name.removeprefix("aten::")
    if name in _UNDECLARED_VIEWS or torch.Tag.inplace_view in func.tags:
        return None
    arguments = tuple(arg.name for arg in schema.arguments)
    written = tuple(arg.name for arg in schema.arguments if arg.alias_info and arg.alias_info.is_write)
    if func.namespace == "c10d":
        written = arguments[:1]  # Its collectives work in place, and do not declare it.
    allocates = any("Tensor" in str(result.type) and not result.alias_info for result in schema.returns)
    if not allocates and not written:
        return None
    family = family_of(name)
    return Operator(
        name,
        family if allocates else None,
        arguments,
        written,
        seeded=torch.Tag.nondeterministic_seeded in func.tags,
        foreign=func.namespace not in ("aten", "prims"),
        communicates="c10d" in func.namespace or func.namespace in ("fsdp", "symm_mem", "_dtensor"),
        redistributes=func.namespace == "_c10d_functional" and name.partition("::")[2] in _REDISTRIBUTING,
    )


@dataclass(frozen=True)
class Awaited:
    """A collective that returns only when its result is complete."""

    func: Any

    def __call__(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        result: torch.Tensor = torch.ops._c10d_functional.wait_tensor(self.func(*args, **kwargs))
        return result

    def __str__(self) -> str:
        return str(self.func)


def tensors_in(values: Any) -> list[torch.Tensor]:
    """The tensors among a kernel's arguments or results."""
    if not isinstance(values, list | tuple):
        return [values] if isinstance(values, torch.Tensor) else []
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif type(value) is list or type(value) is tuple:
            found += tensors_in(value)
    return found
