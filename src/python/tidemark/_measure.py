"""Records a real step with PyTorch's profiler."""

import gc
import json
import os
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile, record_function

from ._apply import unwrapped
from ._attributes import attribute_tensors
from ._compiled.temporary import compile_mode_of, compiling
from ._files import replacing
from ._install import plan_in
from ._step import Loss, Step, UsersStep


@dataclass(frozen=True)
class Measurement:
    peak_bytes: int
    """The most in use at the end of any kernel, weights and inputs included. This is what Tidemark predicts."""
    allocator_peak_bytes: int
    """The most at any instant, so with the workspace inside kernels."""
    seconds: float
    """Of a step without the profiler."""
    timeline: list[tuple[str, int]]
    """Each kernel's name, and the bytes in use at its end."""

    def __repr__(self) -> str:
        return f"Measurement(peak_bytes={self.peak_bytes}, seconds={self.seconds:.4g})"


def measure(
    model: nn.Module,
    args: Any,
    path: str | os.PathLike[str] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    step: Callable[..., Any] | None = None,
    loss: Loss | None = None,
    optimizer: str = "none",
    autocast: torch.dtype | None = None,
    outputs: str = "held",
    compile: str | None = None,
    compile_options: Mapping[str, Any] | None = None,
) -> Measurement:
    """Measures one training step, and writes it to `path` (.json or .json.gz) as a Chrome trace for `--trace`.

    `loss` turns the model's result into a scalar. `outputs` is as the command's `--outputs`. Weights, gradients,
    buffers and random state are left as they were. With `step`, that function is measured.

    `compile` is as the command's `--compile`, and by default that of the plan in the model. `compile_options` go to
    torch.compile.
    """
    if step and (loss or autocast or optimizer != "none" or outputs != "held"):
        raise ValueError("a `step` has its own loss, optimizer, autocast and outputs")
    run = (
        UsersStep(model, args, kwargs, step)
        if step
        else Step(model, args, kwargs, loss, optimizer, autocast, outputs=outputs)
    )
    plan = plan_in(model)
    mode = compile or (plan.compile if plan else "none")
    with compiling(model, mode, plan.layers if plan else (), compile_options):
        if path is None:
            return measure_step(run)
        with replacing(Path(path)) as draft:
            return measure_step(run, draft)


def measure_step(step: Step, trace: Path | None = None) -> Measurement:
    is_compiled = compile_mode_of(step.model, unwrapped(step.model)) != "none"
    with step.leaving_no_trace(), ExitStack() as markers:
        step.run()  # Warms caches, and makes the optimizer's state.
        step.synchronize()
        start = time.perf_counter()
        step.run()
        step.synchronize()
        seconds = time.perf_counter() - start

        activities = [ProfilerActivity.CPU]
        if trace:
            activities += [ProfilerActivity.CUDA] * (step.device.type == "cuda")
        if trace and not is_compiled:  # The hooks would change the compiled graphs.
            markers.enter_context(_module_markers(step.model))
        resident = _attribute_bytes(step) + step.resident_bytes()
        gc.collect()
        with profile(activities=activities, profile_memory=True, acc_events=True) as profiler:
            if trace:
                profiler.add_metadata_json("tidemark", json.dumps({"resident_bytes": resident}))
            step.run()
            step.synchronize()
    if trace:
        profiler.export_chrome_trace(str(trace))
    return _summarize(profiler, step.device, resident, seconds, is_compiled)


def _attribute_bytes(step: Step) -> int:
    """What modules hold beside their weights when a step starts."""

    def storages() -> set[torch.UntypedStorage]:
        tensors = (tensor for *_, tensor in attribute_tensors(step.model))
        return {t.untyped_storage() for t in tensors if t.device == step.device and t.layout == torch.strided}

    weights = {tensor.untyped_storage() for tensor in (*step.model.parameters(), *step.model.buffers())}
    if storages() - weights or isinstance(step, UsersStep):
        # The profiler reports the release of only those tensors that it saw being made.
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True, acc_events=True):
            step.run()
    return sum(storage.nbytes() for storage in storages() - weights)


@contextmanager
def _module_markers(model: nn.Module) -> Iterator[None]:
    """Names each module call in the trace."""
    paths = {module: path or type(module).__name__ for path, module in model.named_modules()}
    running: list[record_function] = []

    def enter(module: nn.Module, _: Any) -> None:
        running.append(record_function(f"nn.Module: {paths[module]}"))
        running[-1].__enter__()

    def leave(*_: Any) -> None:
        running.pop().__exit__(None, None, None)

    with ExitStack() as hooks:
        for module in paths:
            if not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_pre_hook(enter, prepend=True))
                hooks.enter_context(module.register_forward_hook(leave, always_call=True))
        yield


@cache
def _is_kernel(name: str) -> bool:
    """As opposed to an operator like `aten::linear`, which only calls others."""
    packet = getattr(torch.ops.aten, name.removeprefix("aten::"), None) if name.startswith("aten::") else None
    for overload in packet.overloads() if packet else ():
        operator = getattr(packet, overload)
        if torch._C._dispatch_has_kernel(operator.name()):
            is_out = any(argument.is_out for argument in operator._schema.arguments)
            composite = operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
            if not is_out and (not composite or operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU)):
                return True
    return False


def _summarize(profiler: Any, device: torch.device, resident: int, seconds: float, is_compiled: bool) -> Measurement:
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda event: (event.start_ns(), -event.end_ns()))
    changes = [e for e in events if e.name() == "[memory]" and e.device_type().name.lower() == device.type]
    times = [change.start_ns() for change in changes]
    levels = list(accumulate((change.nbytes() for change in changes), initial=resident))
    timeline, busy_until = [], 0
    for event in events:
        if event.start_ns() >= busy_until and _is_kernel(event.name()):
            busy_until = event.end_ns()
            timeline.append((event.name().removeprefix("aten::"), levels[bisect_right(times, busy_until)]))
        elif is_compiled and event.start_ns() >= busy_until and event.name() == "[memory]" and event.nbytes() > 0:
            # The profiler does not see fused kernels, but the compiled code allocates their results just before them.
            timeline.append(("compiled", levels[bisect_right(times, event.start_ns())]))
    return Measurement(max(level for _, level in timeline), max(levels), seconds, timeline)
