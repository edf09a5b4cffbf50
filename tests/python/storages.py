"""Measures the bytes of live tensors, in one process or in several."""

import gc
import json
import os
import statistics
import weakref
from itertools import accumulate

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


def _allocations(events):
    """As (time, address, bytes), without those of gloo itself."""
    for event in events:
        if event.name == "[memory]":
            yield event.start_time_ns, event.extra_fields.ptr, event.extra_fields.alloc_size
        elif not event.name.startswith(("c10d::", "gloo:")):
            yield from _allocations(event.children)


def profiled_peak(train):
    """The median over each "step" that `train` marks but the first. It sees the snapshots that a plan keeps.

    What gloo's thread happens to let go of last is never seen freed. That is a collective's operand, and left out.
    """
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profiler:
        result = train()
        gc.collect()
    events = profiler.kineto_results.experimental_event_tree()
    steps = sorted((event.start_time_ns, event.end_time_ns) for event in events if event.name == "step")
    alive, changes = {}, []
    for time, address, size in sorted(_allocations(events)):
        if size > 0:
            alive[address] = time, size
        elif address in alive:
            changes += [alive.pop(address), (time, size)]
    times, sizes = zip(*sorted(changes), strict=True)
    totals = list(zip(times, accumulate(sizes), strict=True))
    peaks = [max(total for time, total in totals if start <= time <= end) for start, end in steps[1:]]
    return statistics.median(peaks), result


def local_copies(tensors):
    return {name: (t.to_local() if isinstance(t, DTensor) else t).detach().clone() for name, t in tensors}


def _worker(rank, ranks, folder, measure, runs):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    # So that gloo's thread lets go of a collective's tensors before the thread that it wakes goes on.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[rank % len(cores)]})
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    dist.init_process_group("gloo", f"file://{folder / 'meeting'}", rank=rank, world_size=ranks)
    (folder / f"{rank}.json").write_text(json.dumps([measure(*run) for run in runs]))
    dist.barrier()
    os._exit(0)  # A gloo thread that outlives the interpreter aborts the process.


def on_ranks(ranks, folder, measure, runs):
    """For each rank, what `measure` gives for each run."""
    torch.multiprocessing.spawn(_worker, (ranks, folder, measure, runs), nprocs=ranks)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]
