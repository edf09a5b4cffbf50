"""Two processes that meet through a file."""

import os

import tidemark
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import models
from oracle import assert_same, bytes_left_by, compiled_plan, kernel, outcome, plan, span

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


def train_compiled(rank, wrap, the_plan):
    model, args = models.mlp()
    model = model[:2]
    model[1].insert(0, nn.Sequential(nn.Linear(32, 8192), nn.Linear(8192, 32)))  # DDP's buckets end within this.
    tidemark.apply(model, the_plan)
    is_whole = the_plan["setup"] == [["compile", "model"]]
    for layer in [] if is_whole else model:
        layer.compile(backend="aot_eager")
    if wrap is sharded:
        for module in (*model, model):
            fully_shard(module, mesh=init_device_mesh("cpu", (2,)))
    else:
        model = wrap(model, bucket_cap_mb=1)
    if is_whole:
        model = torch.compile(model, backend="aot_eager")
    args = [args[0][256 * rank : 256 * rank + 256].requires_grad_()]
    left = outcome(model, args, steps=2)
    local = {name: tensor.to_local() if hasattr(tensor, "to_local") else tensor for name, tensor in left.items()}
    return local, min(bytes_left_by(lambda: model(*args)) for _ in range(3))


def check_compiled(rank, wrap):
    drop = [kernel("1.0.0", "matmul"), kernel("1.2", "batch_norm"), kernel("1.3", "gelu")]
    expected, plain = train_compiled(rank, wrap, compiled_plan(mode="layers"))
    for mode in ("model", "layers"):
        got, held = train_compiled(rank, wrap, compiled_plan("0", drop=drop, mode=mode))
        torch.testing.assert_close(list(got.values()), list(expected.values()))
        assert held < 0.1 * plain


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
        check_compiled(rank, wrap)
    dist.barrier()
    os._exit(0)  # A gloo thread that outlives the interpreter aborts the process.


def test_ddp_and_fsdp(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path / "meeting",), nprocs=2)
