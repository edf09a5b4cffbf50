"""Measures a step: the bytes alive after each kernel, the allocator's own peaks, and the time."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import DeviceType, profiler

Step = Callable[[], object]
FORWARD = "forward"  # The record_function that a step puts around its forward pass.
WARM_UP_STEPS = 2
TIMED_STEPS = 5


@dataclass
class Kernel:
    """An outermost operator that is more than a composition of others. Bytes exclude resident ones."""

    name: str
    end_ns: int
    forward: bool
    shapes: list[Any]
    dtypes: list[str]
    live_bytes: int = 0  # When it ends.
    highest_bytes: int = 0  # At any instant since the kernel before, so with its workspace.
    changes: list[int] = field(default_factory=list)  # Allocations and releases in that time.
    seconds: float = 0  # On the GPU.
    launches: list[str] = field(default_factory=list)


def rounded(size: int, device: str) -> int:
    return -(-size // 512) * 512 if device == "cuda" else size


def storage_bytes(tensors: Iterable[Tensor], device: str) -> int:
    storages = [t.untyped_storage() for t in tensors if t.device.type == device]
    return sum({s.data_ptr(): rounded(s.nbytes(), device) for s in storages}.values())


@cache
def is_composite(name: str, overload: str, device: str) -> bool:
    operator = f"{name}.{overload}" if overload else name
    registered = torch._C._dispatch_has_kernel_for_dispatch_key
    return registered(operator, "CompositeImplicitAutograd") and not registered(operator, device.upper())


@contextmanager
def cuda_requests() -> Iterator[list[int]]:
    """On exit the list has the sizes asked for, negative for releases, in order."""
    requests: list[int] = []
    torch.cuda.memory._record_memory_history("all", context=None, clear_history=True)
    try:
        yield requests
        signs = {"alloc": 1, "free_requested": -1}
        for entry in torch.cuda.memory._snapshot()["device_traces"][0]:
            if entry["action"] in signs:
                requests.append(signs[entry["action"]] * rounded(entry["size"], "cuda"))
    finally:
        torch.cuda.memory._record_memory_history(None)


def profiled(step: Step, device: str) -> list[Any]:
    with profiler.profile(
        use_device="cuda" if device == "cuda" else None,
        use_kineto=True,
        profile_memory=True,
        record_shapes=True,
        experimental_config=torch._C._profiler._ExperimentalConfig(capture_overload_names=True),
    ) as run:
        step()
        gc.collect()
    return sorted(run.kineto_results.events(), key=lambda e: (e.start_ns(), -e.end_ns()))


def find_kernels(events: list[Any], device: str) -> list[Kernel]:
    host = [e for e in events if e.device_type() == DeviceType.CPU]
    forward_end = next(e.end_ns() for e in host if e.name() == FORWARD)
    kernels: list[Kernel] = []
    owners: dict[int, Kernel] = {}
    for event in (e for e in host if e.name().startswith("aten::")):
        if not kernels or event.start_ns() >= kernels[-1].end_ns:
            if is_composite(event.name(), event.overload_name(), device):
                continue
            name, end = event.name().removeprefix("aten::"), event.end_ns()
            kernels.append(Kernel(name, end, end <= forward_end, event.shapes(), event.dtypes()))
        owners[event.correlation_id()] = kernels[-1]
    for event in events:
        if event.device_type() == DeviceType.CUDA and (owner := owners.get(event.linked_correlation_id())):
            owner.seconds += event.duration_ns() * 1e-9
            owner.launches.append(event.name())
    return kernels


def timeline(step: Step, device: str) -> list[Kernel]:
    gc.collect()
    if device == "cuda":
        with cuda_requests() as sizes:
            events = profiled(step, device)
    else:
        events = profiled(step, device)
    memory = [e for e in events if e.name() == "[memory]" and e.device_type().name == device.upper()]
    if device == "cpu":
        sizes = [e.nbytes() for e in memory]
    # The profiler knows when, but reports whole cached blocks; the history knows what was asked for.
    pending = list(zip(memory, sizes, strict=True))[::-1]
    if sum(sizes) or any(not 0 < size / event.nbytes() <= 1 for event, size in pending):
        raise RuntimeError("the step's allocations and releases do not match")
    kernels, live = find_kernels(events, device), 0
    for kernel in kernels:
        while pending and pending[-1][0].start_ns() <= kernel.end_ns:
            kernel.changes.append(pending.pop()[1])
            live += kernel.changes[-1]
            if kernel.changes[-1] > 0:
                kernel.highest_bytes = max(kernel.highest_bytes, live)
        kernel.live_bytes = live
        kernel.highest_bytes = max(kernel.highest_bytes, live)
    return kernels


def median_seconds(step: Step, device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    times = []
    for _ in range(TIMED_STEPS):
        wait()
        start = time.perf_counter()
        step()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def release_cuda_caches() -> int:
    """Returns the bytes of cuBLAS workspace, which PyTorch takes from its allocator and keeps."""
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    return before - torch.cuda.memory_allocated()


def steady_state(step: Step, device: str) -> tuple[dict[str, float], list[Kernel]]:
    """Starts from an empty cache, as a new process would, and measures once the step has settled."""
    if device == "cuda":
        release_cuda_caches()
    for _ in range(WARM_UP_STEPS):
        step()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    figures = {"step_seconds": round(median_seconds(step, device), 6)}
    if device == "cpu":
        return figures, timeline(step, device)
    figures["max_memory_requested"] = torch.cuda.memory_stats()["requested_bytes.all.peak"]
    figures["max_memory_allocated"] = torch.cuda.max_memory_allocated()
    figures["max_memory_reserved"] = torch.cuda.max_memory_reserved()
    kernels = timeline(step, device)
    figures["kernel_seconds"] = round(sum(kernel.seconds for kernel in kernels), 6)
    figures["cublas_workspace_bytes"] = release_cuda_caches()
    return figures, kernels
