"""Measures the bytes of live tensors, in one process or in several."""

import json
import os
import weakref

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class StorageWatch(TorchDispatchMode):
    """Adds up live storages after each kernel. The profiler would count gloo's own copies, and miss their release."""

    def __init__(self):
        super().__init__()
        self.storages, self.peak = weakref.WeakSet(), 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        result = func(*args, **(kwargs or {}))
        tensors = (
            leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor) and type(leaf) is not DTensor
        )
        self.storages.update(tensor.untyped_storage() for tensor in tensors if not tensor.is_meta)
        self.peak = max(self.peak, sum(storage.nbytes() for storage in list(self.storages)))
        return result


def steady_peak(step, steps=10):
    peaks = []
    with StorageWatch() as watch:
        for _ in range(steps):
            watch.peak = 0
            step()
            peaks.append(watch.peak)
    # DDP rebuilds its buckets in the second step, and gloo's thread may be late to let go of a buffer.
    return min(peaks[2:])


def _worker(rank, ranks, folder, measure, runs):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder / 'meeting'}", rank=rank, world_size=ranks)
    (folder / f"{rank}.json").write_text(json.dumps([measure(*run) for run in runs]))
    dist.barrier()
    os._exit(0)  # A gloo thread that outlives the interpreter aborts the process.


def on_ranks(ranks, folder, measure, runs):
    """For each rank, what `measure` gives for each run."""
    torch.multiprocessing.spawn(_worker, (ranks, folder, measure, runs), nprocs=ranks)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]
