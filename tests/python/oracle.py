"""What plain PyTorch does, found without the package under test."""

from collections import Counter
from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

FAMILIES = {"mm": "matmul", "addmm": "matmul", "bmm": "matmul", "convolution": "conv"}


def plan(*regions, drop=(), **fields):
    recompute = [{"module": region} if isinstance(region, str) else region for region in regions]
    return {"format": "tidemark-plan", "version": 1, "recompute": recompute, "drop": list(drop), **fields}


def compiled_plan(*regions, mode="model", **fields):
    return plan(*regions, version=3, setup=[["compile", mode]], **fields)


def span(*paths, **fields):
    return {"span": [{"module": path} if isinstance(path, str) else path for path in paths], **fields}


def kernel(module, op, index=0):
    return {"module": module, "op": op, "index": index}


def outcome(model, args, autocast=False, steps=1):
    """All that training leaves behind."""
    torch.manual_seed(1)
    for _ in range(steps):
        with torch.autocast("cpu", torch.bfloat16) if autocast else nullcontext():
            loss = model(*args).float().square().mean()
        loss.backward()
    left = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    assert left
    left |= {name: buffer.clone() for name, buffer in model.named_buffers()}
    model.zero_grad(set_to_none=True)
    return left | {"loss": loss.detach(), "random state": torch.get_rng_state()}


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    assert [name for name in got if not torch.equal(got[name], expected[name])] == []


class KernelCount(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.counts[func.overloadpacket.__name__] += 1
        return func(*args, **(kwargs or {}))


def backward_kernels(model, args):
    """How often each kernel runs in the backward pass."""
    loss = model(*args).sum()
    with KernelCount() as mode:
        loss.backward()
    model.zero_grad(set_to_none=True)
    return mode.counts


def bytes_left_by(work):
    """What `work` allocates and does not free while its result is alive."""
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profiler:
        result = work()
    del result
    return sum(event.nbytes() for event in profiler.kineto_results.events() if event.name() == "[memory]")


class _Allocations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.product = False
        self.counts = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        given, made = (
            {t.untyped_storage() for t in tree_leaves(each) if torch.is_tensor(t)} for each in ((args, kwargs), result)
        )
        name = func.overloadpacket.__name__
        # Without a mode, the sum that follows a product may be in place.
        after_product, self.product = (
            self.product and name == "add",
            name in ("mm", "bmm") or (self.product and not made - given),
        )
        if made - given and not after_product and not func._schema.is_mutable:
            self.counts[
                "attention" if name.startswith("_scaled") else FAMILIES.get(name, name.removeprefix("native_"))
            ] += 1
        return result


def every_kernel(model, args):
    """Names for all that allocate."""
    for module in model.modules():
        if hasattr(module, "config"):
            module.config.use_cache = False
    with _Allocations() as mode:
        model(*args)
    return [kernel("", family, index) for family, count in mode.counts.items() for index in range(count)]
