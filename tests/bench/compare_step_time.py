"""Step time at equal measured peak: Tidemark's plan, whole-block checkpointing, and activation_memory_budget.

Checkpointing the first half of the blocks, and then all of them, sets two peaks. The others get the same memory.
Peaks are the allocator's, in a forward and backward pass without an optimizer. Prints a Markdown table.
Needs the tidemark package, and the tidemark command on PATH or in TIDEMARK.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import tidemark
import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

Args = tuple[Tensor, ...]
COMPILER_BUDGETS = (0.8, 0.6, 0.4, 0.2, 0.1)
SAME_PEAK = 1.01


class LanguageLoss(nn.Module):
    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        config.use_cache = False
        self.lm = transformers.AutoModelForCausalLM.from_config(config)

    def forward(self, ids: Tensor) -> Tensor:
        return self.lm(input_ids=ids, labels=ids).loss


def build(name: str, gpu: bool) -> tuple[nn.Module, Args, str]:
    """The model, its input, and a pattern for its blocks. Models for a GPU are larger, and in bf16."""
    torch.manual_seed(0)
    dtype = torch.bfloat16 if gpu else torch.float32
    if name == "resnet50":
        images = torch.randn(256 if gpu else 8, 3, 224, 224, dtype=dtype)
        return torchvision.models.resnet50().to(dtype), (images,), r"layer\d\.\d+"
    layers, width, tokens = (16, 2048, (8, 2048)) if gpu else (8, 256, (4, 512))
    if name == "llama":
        config = transformers.LlamaConfig(
            num_hidden_layers=layers,
            hidden_size=width,
            intermediate_size=width * 11 // 4,
            num_attention_heads=width // 64,
            num_key_value_heads=width // 256,
            vocab_size=4 * width,
        )
    else:
        sizes = {"n_layer": layers, "n_embd": width, "n_head": width // 64, "vocab_size": 4 * width}
        config = transformers.GPT2Config(n_positions=tokens[1], bos_token_id=0, eos_token_id=0, **sizes)
    return LanguageLoss(config).to(dtype), (torch.randint(4 * width, tokens),), r".*\.(layers|h)\.\d+"


@dataclass
class Result:
    peak: int
    seconds: float

    def cell(self, baseline: "Result") -> str:
        extra = self.seconds / baseline.seconds - 1
        return f"{self.peak / 2**20:,.0f} MiB, {self.seconds * 1e3:,.0f} ms ({extra:+.1%})"


class Comparison:
    def __init__(self, name: str, options: argparse.Namespace, folder: Path) -> None:
        self.name, self.options, self.folder = name, options, folder
        self.gpu = options.device != "cpu"
        with torch.device(options.device):
            self.model, self.args, pattern = build(name, self.gpu)
        self.blocks = [module for path, module in self.model.named_modules() if re.fullmatch(pattern, path)]
        self.graph = tidemark.capture(self.model, self.args, folder / "model.pt2", dynamic=False)

    def now(self) -> float:
        """On a CPU, the time of its one thread, which other processes disturb least."""
        if not self.gpu:
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    def run(self, model: nn.Module) -> Result:
        peak = tidemark.measure(model, self.args).allocator_peak_bytes
        times = []
        for _ in range(self.options.steps):
            start = self.now()
            model(*self.args).sum().backward()
            times.append(self.now() - start)
            model.zero_grad(set_to_none=True)
        return Result(peak, statistics.median(times))

    def whole_blocks(self, count: int) -> Result:
        for block in self.blocks[:count]:
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)
        result = self.run(self.model)
        for block in self.blocks[:count]:
            del block.forward
        return result

    def ours(self, peak: int) -> Result | None:
        """Kernel workspace is not part of a budget, so the budget is lowered by as much as a run overshoots."""
        plan, budget = self.folder / "plan.json", peak
        setup = [f"--device={self.options.card if self.gpu else 'cpu'}", "--optimizer=none", "--json"]
        for _ in range(4):
            command = [os.environ.get("TIDEMARK", "tidemark"), "plan", self.graph, f"--budget={budget}", "-o", plan]
            done = subprocess.run([*command, *setup], stdout=subprocess.PIPE, check=False)
            if done.returncode == 3:
                return None
            done.check_returncode()
            with tidemark.apply(self.model, plan):
                result = self.run(self.model)
            if result.peak <= peak * SAME_PEAK:
                return result
            budget = json.loads(done.stdout)["peak_bytes"] - (result.peak - peak)
        return None

    def compiled(self, budget: float) -> Result:
        torch.compiler.reset()
        with patch("torch._functorch.config.activation_memory_budget", budget):
            return self.run(torch.compile(self.model, backend=self.options.backend))

    def report(self) -> None:
        plain = self.run(self.model)
        sweep = [self.compiled(budget) for budget in (1.0, *COMPILER_BUDGETS)] if self.options.backend != "none" else []
        row(
            self.name, "no checkpoints", plain.cell(plain), plain.cell(plain), sweep[0].cell(sweep[0]) if sweep else "-"
        )
        for label, count in (("half the blocks", len(self.blocks) // 2), ("every block", len(self.blocks))):
            blocks = self.whole_blocks(count)
            ours = self.ours(blocks.peak)
            theirs = "-"
            if fitting := [result for result in sweep if result.peak <= blocks.peak * SAME_PEAK]:
                theirs = min(fitting, key=lambda result: result.seconds).cell(sweep[0])
            elif sweep:
                theirs = "not reached; lowest " + min(sweep, key=lambda result: result.peak).cell(sweep[0])
            row(self.name, label, blocks.cell(plain), ours.cell(plain) if ours else "not reached", theirs)


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=(names := ["llama", "gpt2", "resnet50"]), default=names)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--card", default="h100", help="Tidemark's name for the GPU")
    parser.add_argument("--steps", type=int, default=5, help="timed steps, of which the median counts")
    parser.add_argument(
        "--backend",
        default="aot_eager_decomp_partition",
        help="of torch.compile: the default only partitions, `inductor` fuses kernels too, `none` leaves it out",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    row("Model", "Peak of", "Whole blocks", "Tidemark", f"`activation_memory_budget` ({options.backend})")
    row(*["---"] * 5)
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            Comparison(name, options, Path(folder)).report()


if __name__ == "__main__":
    main()
