"""Notes, during an export, what each module call does that its graph cannot show."""

import inspect
import random
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from ._branches import current_tracer
from ._fingerprint import fingerprint
from ._kernels import Args, Kwargs


@dataclass
class _OpenCall:
    note: dict[str, Any]
    arguments: list[tuple[str, Any, Any]]  # Name, value and fingerprint.
    random: int


def _foreign_random_state() -> int:
    """A region replays PyTorch's generators only."""
    numpy = sys.modules.get("numpy")
    state = numpy.random.get_state() if numpy else None
    return hash((random.getstate(), state and (state[1].tobytes(), state[2])))


def _named_arguments(module: nn.Module, args: Args, kwargs: Kwargs) -> list[tuple[str, Any]]:
    if all(isinstance(arg, Tensor) for arg in args):
        return list(kwargs.items())
    names = list(inspect.signature(module.forward).parameters) or ["args"]
    return [*((names[min(at, len(names) - 1)], arg) for at, arg in enumerate(args)), *kwargs.items()]


class Observer:
    def __init__(self, model: nn.Module) -> None:
        self._paths = {module: path for path, module in model.named_modules()}
        self._calls: Counter[str] = Counter()
        self._open: list[_OpenCall] = []
        self._notes: list[dict[str, Any]] = []
        self._node_at_last_exit: Any = None
        for module in self._paths:
            module.register_forward_pre_hook(self._enter, with_kwargs=True)
            module.register_forward_hook(self._exit)

    def notes(self) -> list[dict[str, Any]]:
        return [note for note in self._notes if note.keys() > {"module", "call"}]

    def _enter(self, module: nn.Module, args: Args, kwargs: Kwargs) -> None:
        if is_dynamo_compiling():  # In the body of `cond` or a loop, where a hook may change nothing.
            return
        path = self._paths[module]
        note: dict[str, Any] = {"module": path, "call": self._calls[path]}
        self._calls[path] += 1
        if self._node_at_last_exit is not None and self._node_at_last_exit is not _last_tensor_node():
            note["code_before"] = True
        self._notes.append(note)
        arguments = [(name, value, fingerprint(value)) for name, value in _named_arguments(module, args, kwargs)]
        self._open.append(_OpenCall(note, arguments, _foreign_random_state()))

    def _exit(self, _module: nn.Module, _args: Args, _result: Any) -> None:
        if is_dynamo_compiling():
            return
        call = self._open.pop()
        self._node_at_last_exit = _last_tensor_node()
        if call.random != _foreign_random_state():
            call.note["cannot_recompute"] = "it draws from Python's or NumPy's random generator"
        for name, value, before in call.arguments:
            if fingerprint(value) != before:
                call.note["cannot_recompute"] = f"it changes its argument `{name}`"


def _last_tensor_node() -> Any:
    nodes = reversed(current_tracer().graph.nodes)
    return next((node for node in nodes if isinstance(node.meta.get("val"), Tensor)), None)
