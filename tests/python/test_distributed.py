"""Two processes that meet through a file."""

import os

import tidemark
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import models
from oracle import assert_same, bytes_left_by, kernel, outcome, plan, span

LAYERS = [f"lm.model.layers.{n}" for n in range(3)]
CROSSING = [kernel(LAYERS[1], "add", 5), kernel(LAYERS[1], "matmul", 6), kernel(LAYERS[1], "silu")]
PLANS = [plan(*LAYERS), plan(span(*LAYERS[:2]), drop=[kernel(LAYERS[2], "silu")]), plan(drop=CROSSING)]
OFFLOAD = [kernel(LAYERS[0], "add", 5) | {"during": {"module": LAYERS[2]}}]
PLANS += [plan("lm.model", *LAYERS), plan(*LAYERS, version=2, offload=OFFLOAD)]


def sharded(model):
    mesh = init_device_mesh("cpu", (2,))
    for layer in model.lm.model.layers:
        fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def train(rank, wrap, the_plan, wrap_first=False):
    model, args = models.llama()
    args = [tensor[2 * rank : 2 * rank + 2] for tensor in args]
    if wrap_first:
        model = wrap(model)
    tidemark.apply(model, the_plan)
    if not wrap_first:
        model = wrap(model)
    left = outcome(model, args, steps=2)
    local = {name: tensor.to_local() if hasattr(tensor, "to_local") else tensor for name, tensor in left.items()}
    # The profiler misses what a gloo thread happens to free.
    return local, min(bytes_left_by(lambda: model(*args)) for _ in range(3))


def worker(rank, meeting):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    for wrap in (torch.nn.parallel.DistributedDataParallel, sharded):
        expected, plain = train(rank, wrap, plan())
        for the_plan in PLANS:
            for wrap_first in (False, True):
                got, held = train(rank, wrap, the_plan, wrap_first)
                assert_same(got, expected)
                assert held < plain
    dist.barrier()
    os._exit(0)  # A gloo thread that outlives the interpreter aborts the process.


def test_ddp_and_fsdp(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path / "meeting",), nprocs=2)
