"""The Python package's part of the benchmark, on a narrow transformer: bench_pytorch.py COMMAND LAYERS"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src/python"))
import tidemark


def timed(feature: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    result = {"feature": feature, "wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    print(json.dumps(result | {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}), flush=True)


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(64)
        self.qkv = torch.nn.Linear(64, 192)
        self.mlp = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 64))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + torch.nn.functional.scaled_dot_product_attention(*self.qkv(self.norm(x)).chunk(3, -1))
        return x + self.mlp(x)


def main() -> None:
    command, layers = sys.argv[1], int(sys.argv[2])
    torch.set_num_threads(1)
    model, args = torch.nn.Sequential(*(Block() for _ in range(layers))), (torch.randn(8, 64, 64),)
    with tempfile.TemporaryDirectory() as scratch:
        graph, plan, trace = (Path(scratch, name) for name in ("model.pt2", "plan.json", "trace.json"))
        tidemark.capture(Block(), args, graph)  # PyTorch imports its exporter when first asked.
        timed("capture", lambda: tidemark.capture(model, args, graph))
        setup = ["--device", "cpu", "--optimizer", "none"]
        subprocess.run([command, "plan", graph, *setup, "--budget", "75%", "-o", plan], check=True, capture_output=True)
        model(*args).sum().backward()
        timed("a step without a plan", lambda: model(*args).sum().backward())
        timed("measure", lambda: tidemark.measure(model, args, trace))
        timed("verify", lambda: tidemark.verify(model, args, plan))
        timed("apply", lambda: tidemark.apply(model, plan))
        timed("a step under the plan", lambda: model(*args).sum().backward())


if __name__ == "__main__":
    main()
