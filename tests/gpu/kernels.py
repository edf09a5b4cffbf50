"""Prints the GPU time of single operators, from which analysis/pricing takes each kernel's share."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from measure import FORWARD, timeline
from torch import Tensor
from torch.nn import functional as F

Probe = tuple[str, Callable[..., Tensor], list[Tensor]]


def probes(dtype: torch.dtype) -> Iterator[Probe]:
    def new(*shape: int) -> Tensor:
        return torch.randn(shape, dtype=dtype, device="cuda")

    rows, row, image, channel = (new(8192, 4096), new(4096), new(64, 128, 56, 56), new(128))
    for function in (F.gelu, torch.sum, partial(torch.mean, dim=-1), partial(F.dropout, p=0.1)):
        yield getattr(function, "func", function).__name__, function, [rows]
    for function in (F.softmax, F.log_softmax):
        yield function.__name__, partial(function, dim=-1), [rows]
    yield "broadcast mul", torch.mul, [rows, row]
    yield ("layer_norm", lambda x, weight: F.layer_norm(x, [4096], weight, weight), [rows, row])
    yield "rms_norm", lambda x, weight: F.rms_norm(x, [4096], weight), [rows, row]
    yield ("group_norm", lambda x, weight: F.group_norm(x, 32, weight, weight), [image, channel])
    yield ("batch_norm", lambda x, weight: F.batch_norm(x, None, None, weight, weight, True), [image, channel])
    yield "max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1), [image]
    yield "avg_pool2d", lambda x: F.avg_pool2d(x, 2), [image]
    yield "adaptive_avg_pool2d", lambda x: F.adaptive_avg_pool2d(x, 7), [image]
    yield "upsample_nearest2d", lambda x: F.interpolate(x, scale_factor=2), [image]
    convolution, filters = partial(F.conv2d, padding=1), new(128, 128, 3, 3)
    yield "convolution", convolution, [image, filters, channel]
    yield ("channels-last convolution", convolution, [image.contiguous(memory_format=torch.channels_last), filters])
    yield ("depthwise convolution", partial(convolution, groups=128), [image, new(128, 1, 3, 3)])
    mask = torch.ones(4, 1, 2048, 2048, dtype=torch.bool, device="cuda").tril()
    for width in (64, 128):
        heads = [new(4, 2048, 16, width).transpose(1, 2) for _ in range(3)]
        for label, options in {"full": {}, "causal": {"is_causal": True}, "masked": {"attn_mask": mask}}.items():
            yield (f"{label} attention of width {width}", partial(F.scaled_dot_product_attention, **options), heads)


def microseconds(function: Callable[..., Tensor], tensors: list[Tensor]) -> list[float]:
    """Forward and backward."""
    inputs = [tensor.detach().requires_grad_() for tensor in tensors]
    gradient = torch.randn_like(function(*inputs))

    def step() -> None:
        with torch.profiler.record_function(FORWARD):
            result = function(*inputs)
        torch.autograd.grad(result, inputs, gradient)

    step()
    kernels = timeline(step, "cuda")
    return [round(1e6 * sum(k.seconds for k in kernels if k.forward == forward), 1) for forward in (True, False)]


if __name__ == "__main__":
    for dtype in (torch.float32, torch.bfloat16):
        for name, function, tensors in probes(dtype):
            print(name, dtype, *microseconds(function, tensors), sep="\t")
