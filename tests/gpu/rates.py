"""Prints the measurable fields of a device file for the GPU in this machine."""

import json
import time
from functools import partial

import torch
from measure import Step, median_seconds
from torch import nn

SUSTAIN_SECONDS = 1.5  # Long enough for the power limit to set the clock.
CHAIN_LENGTH = 1000


def sustained_seconds(work: Step) -> float:
    def burst() -> None:
        for _ in range(10):
            work()

    end = time.perf_counter() + SUSTAIN_SECONDS
    seconds = median_seconds(burst, "cuda")
    while time.perf_counter() < end:
        seconds = median_seconds(burst, "cuda")
    return seconds / 10


def matrix_rate(name: str, size: int = 8192) -> float:
    torch.set_float32_matmul_precision("high" if name == "tf32" else "highest")
    dtype = torch.float32 if name == "tf32" else getattr(torch, name)
    left, right = torch.randn(2, size, size, dtype=dtype, device="cuda")
    return 2 * size**3 / sustained_seconds(partial(nn.functional.linear, left, right))


def copy_rate() -> float:
    source, target = torch.randn(2, 2**28, device="cuda")
    return 2 * source.nbytes / sustained_seconds(partial(target.copy_, source))


def launch_seconds() -> float:
    """Per kernel, over the forward and backward pass of a chain of tiny operators."""
    start = torch.ones(8, device="cuda", requires_grad=True)

    def step() -> None:
        value = start
        for _ in range(CHAIN_LENGTH):
            value = value.relu()
        value.sum().backward()

    return median_seconds(step, "cuda") / (2 * CHAIN_LENGTH)


def runtime_bytes() -> int:
    """What is in use outside PyTorch's allocator once cuDNN and cuBLAS have trained something."""
    model = nn.Sequential(nn.Conv2d(64, 64, 3), nn.BatchNorm2d(64), nn.Linear(62, 64)).cuda()
    for autocast in (False, True):
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            loss = model(torch.randn(8, 64, 64, 64, device="cuda")).sum()
        loss.backward()
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()


def main() -> None:
    formats = ("float32", "tf32", "bfloat16", "float16", "float64")
    fields = {
        "label": torch.cuda.get_device_name(),
        "capacity_bytes": torch.cuda.mem_get_info()[1],
        "runtime_bytes": runtime_bytes(),
        "cache_bytes": torch.cuda.get_device_properties().L2_cache_size,
        "bytes_per_second": copy_rate(),
        "launch_seconds": launch_seconds(),
        "matrix_flops_per_second": {name: matrix_rate(name) for name in formats},
    }
    print(json.dumps(fields, indent=2))


if __name__ == "__main__":
    main()
