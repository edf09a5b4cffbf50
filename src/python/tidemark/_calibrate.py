"""Measures the device at hand, and writes what the command needs to estimate times on it."""

import json
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ._errors import PlanError
from ._files import replacing
from ._offload import host_buffer

_CHAIN_LENGTH = 200


def calibrate(
    path: str | os.PathLike[str] = "device.json", device: torch.device | str | None = None, *, seconds: float = 12.0
) -> Path:
    """Writes a device file, for `--device` or the window, from about `seconds` of measuring. Run it on an idle device.

    The default device is the current GPU, or without one the CPU with PyTorch's present number of threads.
    """
    if not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be positive, not {seconds}")
    chosen = torch.device(device if device is not None else "cuda" if torch.cuda.is_available() else "cpu")
    with replacing(Path(path)) as draft:
        draft.write_text(json.dumps(measure_device(chosen, seconds), indent=2) + "\n")
    return Path(path)


def measure_device(device: torch.device, seconds: float) -> dict[str, Any]:
    """The fields of a device file. It leaves PyTorch's settings and random state as they were."""
    if device.type not in ("cpu", "cuda"):
        raise PlanError(f"Tidemark knows no {device.type} device; write a device file from its data sheet")
    types = ["float32", "float16", "bfloat16", "float64"]
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):
        types.append("tf32")
    probes = _Probes(device, seconds / (len(types) + 3))
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        rates = {name: probes.matrix_rate(name) for name in types}
        fields = {"bytes_per_second": probes.copy_rate(), "matrix_flops_per_second": rates}
        operator = probes.operator_seconds()
    source = f"Measured by tidemark.calibrate with PyTorch {torch.__version__}."
    if device.type == "cpu":
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        label = f"CPU, {torch.get_num_threads()} threads"
        facts = {"label": label, "backend": "cpu", "capacity_bytes": memory, "launch_seconds": operator}
        return {**facts, **fields, "source": source}
    fields["host_link_bytes_per_second"] = probes.host_link_rate()
    return {**_card_facts(device), "dispatch_seconds": operator, **fields, "source": source}


def _card_facts(device: torch.device) -> dict[str, Any]:
    """Asked last, when the libraries have taken their share."""
    card = torch.cuda.get_device_properties(device)
    free, capacity = torch.cuda.mem_get_info(device)
    return {
        "label": card.name,
        "backend": "cuda",
        "compute_capability": card.major + card.minor / 10,
        "capacity_bytes": capacity,
        "runtime_bytes": max(0, capacity - free - torch.cuda.memory_reserved(device)),
        "cache_bytes": card.L2_cache_size,
        "processors": card.multi_processor_count,
        "clock_hertz": 1000 * getattr(card, "clock_rate", 0),
        # The host cannot launch fast enough to measure this, so it is the built-in cards'.
        "launch_seconds": 3e-6,
    }


class _Probes:
    """Each takes about `seconds`: on a GPU, long enough for the power limit to set the clock."""

    def __init__(self, device: torch.device, seconds: float) -> None:
        self.device = device
        self.seconds = seconds
        self.generator = torch.Generator(device)
        # A model may be on the card already.
        self.room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else 1 << 29

    def once(self, work: Callable[[], object], repeats: int = 1) -> float:
        synchronize = partial(torch.get_device_module(self.device).synchronize, self.device)
        synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        synchronize()
        return (time.perf_counter() - start) / repeats

    def sustained(self, work: Callable[[], object]) -> float:
        """The median of the later half."""
        end = time.perf_counter() + self.seconds
        work()  # Loads the kernel.
        repeats = max(1, int(self.seconds / 20 / self.once(work)))
        times = [self.once(work, repeats)]
        while time.perf_counter() < end:
            times.append(self.once(work, repeats))
        return statistics.median(times[len(times) // 2 :])

    def matrix_rate(self, name: str) -> float:
        dtype = torch.float32 if name == "tf32" else getattr(torch, name)

        def product(side: int) -> Callable[[], object]:
            # Constant values would draw less power, and so run faster than real ones.
            left, right = torch.randn(2, side, side, dtype=dtype, device=self.device, generator=self.generator)
            return partial(torch.nn.functional.linear, left, right)

        def can_double(side: int) -> bool:
            fits = side < 8192 and 12 * side**2 * dtype.itemsize <= self.room
            return fits and min(self.once(work) for _ in range(2)) < self.seconds / 64

        with _float32_products(in_tf32=name == "tf32"):
            # A type without units of its own is a hundred times slower, so the size grows only while there is time.
            side = 64
            work = product(side)
            while can_double(side):
                side *= 2
                work = product(side)
            return 2.0 * side**3 / self.sustained(work)

    def copy_rate(self) -> float:
        """Bytes read plus written, of far more than any cache holds."""
        source, target = torch.ones(2, min(1 << 30, self.room // 2) // 4, dtype=torch.float32, device=self.device)
        return 2 * int(source.nbytes) / self.sustained(partial(target.copy_, source))

    def host_link_rate(self) -> float:
        """To pinned memory, which is the slower way."""
        source = torch.empty(min(1 << 26, self.room), dtype=torch.uint8, device=self.device)
        target = host_buffer(source.nbytes, self.device)
        return source.nbytes / self.sustained(partial(target.copy_, source, non_blocking=True))

    def operator_seconds(self) -> float:
        """For each kernel of the forward and backward pass of a chain of tiny operators."""
        start = torch.ones(8, device=self.device, requires_grad=True)

        def step() -> None:
            value = start
            for _ in range(_CHAIN_LENGTH):
                value = value.relu()
            torch.autograd.grad(value.sum(), start)

        return self.sustained(step) / (2 * _CHAIN_LENGTH)


@contextmanager
def _float32_products(in_tf32: bool) -> Iterator[None]:
    """On a GPU."""
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision
    matmul.fp32_precision = "tf32" if in_tf32 else "ieee"
    try:
        yield
    finally:
        matmul.fp32_precision = before
