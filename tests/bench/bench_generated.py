"""What the functions in inductor's CPU code cost for each element, in operations of a float32 matrix product."""

import time
import timeit
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional
from vectorised import require_vector_code

FUNCTIONS: dict[str, Callable[[torch.Tensor], object]] = {
    "neg": torch.neg,
    "exp": torch.exp,
    "log": lambda x: x.abs().log(),
    "sigmoid": torch.sigmoid,
    "silu": lambda x: functional.silu(x),  # Or Dynamo skips it.
    "softmax": lambda x: x.softmax(-1),
    "rand": torch.rand_like,
    "sin": torch.sin,
    "tanh": torch.tanh,
    "erf": torch.erf,
    "gelu": functional.gelu,
    "max_pool2d": lambda x: functional.max_pool2d(x, 3, 2, 1),
}


def seconds_of(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=20))


def main() -> None:
    require_vector_code()
    torch.set_num_threads(1)
    side = 1024
    matrix = torch.randn(side, side)
    rate = 2 * side**3 / seconds_of(lambda: matrix @ matrix)
    images = torch.randn(4, 64, 64, 64).contiguous(memory_format=torch.channels_last).requires_grad_()
    for name, function in FUNCTIONS.items():
        torch._dynamo.reset()
        call = partial(torch.compile(function), images)
        each = seconds_of(call) / call().numel()
        print(f"{name:12}{each * 1e9:7.2f} ns{each * rate:7.0f} operations", flush=True)


if __name__ == "__main__":
    main()
