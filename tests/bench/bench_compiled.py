"""Plans beside PyTorch's `activation_memory_budget`, both under inductor, at the peaks that the latter reaches.

It needs transformers, torchvision, and the `tidemark` command on PATH or named by TIDEMARK.
"""

import argparse
import copy
import ctypes
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import nn
from torch._inductor.compile_fx import compile_fx
from vectorised import require_vector_code

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src/python"))
import tidemark
from tidemark._cards import device_option
from tidemark._command import run_command
from tidemark._step import default_loss

BUDGETS = (0.7, 0.45, 0.2)
Inputs = dict[str, torch.Tensor]


class Loss(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(input_ids=ids, labels=ids).loss


def language_model(config: Any, batch: int, length: int) -> tuple[nn.Module, Inputs]:
    config.use_cache = False
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.loss_type = "ForCausalLM"  # GPT-2 would log a warning, and so break the graph.
    return Loss(model), {"ids": torch.randint(config.vocab_size, (batch, length))}


def llama(scale: int) -> tuple[nn.Module, Inputs]:
    widths = {"hidden_size": 256 * scale, "intermediate_size": 704 * scale, "num_attention_heads": 4 * scale}
    return language_model(transformers.LlamaConfig(num_hidden_layers=6, vocab_size=1024, **widths), 8, 256 * scale)


def gpt2(scale: int) -> tuple[nn.Module, Inputs]:
    sizes = {"n_embd": 256 * scale, "n_head": 4 * scale, "n_positions": 256 * scale, "vocab_size": 1024}
    return language_model(transformers.GPT2Config(n_layer=6, bos_token_id=0, eos_token_id=0, **sizes), 4, 256 * scale)


def resnet50(scale: int) -> tuple[nn.Module, Inputs]:
    return torchvision.models.resnet50(), {"x": torch.randn(8 * scale**2, 3, 160, 160)}


MODELS: dict[str, Callable[[int], tuple[nn.Module, Inputs]]] = {"llama": llama, "gpt2": gpt2, "resnet50": resnet50}


@dataclass
class Variant:
    model: nn.Module
    peak: int
    seconds: list[float] = field(default_factory=list)


def compiled(model: nn.Module, inputs: Inputs, budget: float = 1.0, plan: Path | None = None) -> Variant:
    def backend(graph: Any, examples: Any) -> Any:
        """A new one for each variant, since Dynamo's cache does not know the budget."""
        with torch._functorch.config.patch(activation_memory_budget=budget):
            return compile_fx(graph, examples)

    model = copy.deepcopy(model)
    if plan:
        tidemark.apply(model, plan)
    model = torch.compile(model, backend="inductor" if plan else backend, dynamic=False)
    variant = Variant(model, tidemark.measure(model, (), kwargs=inputs).peak_bytes)
    print(f"{plan.name if plan else budget}: {variant.peak / 2**20:.1f} MiB", file=sys.stderr, flush=True)
    return variant


def keep_freed_memory() -> None:
    """As a GPU's allocator does. Otherwise page faults, which vary by more than plans cost, are part of each step."""
    trim_threshold, mmap_max = -1, -4  # From malloc.h.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)


def time_step(variant: Variant, inputs: Inputs, device: torch.device) -> None:
    def clock() -> float:
        if device.type == "cpu":
            return time.process_time()
        torch.accelerator.synchronize()
        return time.perf_counter()

    start = clock()
    default_loss(variant.model(**inputs)).backward()
    variant.seconds.append(clock() - start)
    variant.model.zero_grad()


def extra_times(variant: Variant, plain: Variant) -> list[float]:
    return [ours / theirs - 1 for ours, theirs in zip(variant.seconds, plain.seconds, strict=True)]


def cells(variant: Variant | None, plain: Variant) -> str:
    """The median of the rounds, and half the distance between their quartiles."""
    if variant is None:
        return "none fits | -"
    low, middle, high = statistics.quantiles(extra_times(variant, plain))
    return f"{variant.peak / 2**20:.0f} MiB | {middle:+.1%} ± {(high - low) / 2:.1%}"


def compare(name: str, options: argparse.Namespace, folder: Path) -> Iterator[tuple[float, float]]:
    """Prints a model's rows, and gives both extra times at each of the peaks."""
    torch.manual_seed(0)
    with options.device:
        model, inputs = MODELS[name](options.scale)
    graph = tidemark.capture(model.train(), (), folder / f"{name}.pt2", inputs, dynamic=False)
    setup = ["--device", device_option(options.device, graph), "--optimizer", "none", "--compile", "model", "--json"]
    lowest = min(point["peak_bytes"] for point in run_command("frontier", graph, *setup)["points"])

    def planned(peak: int) -> Variant | None:
        if peak < lowest:
            return None
        plan = folder / f"{name}-{peak}.json"
        run_command("plan", graph, *setup, "--budget", peak, "-o", plan)
        return compiled(model, inputs, plan=plan)

    plain = compiled(model, inputs)
    theirs = {budget: compiled(model, inputs, budget) for budget in (*BUDGETS, 0.0)}
    ours = {budget: planned(theirs[budget].peak) for budget in BUDGETS} | {0.0: planned(lowest)}
    for _ in range(options.rounds):
        for variant in filter(None, [plain, *theirs.values(), *ours.values()]):
            time_step(variant, inputs, options.device)
    title = f"{name}, {plain.peak / 2**20:.0f} MiB, {statistics.median(plain.seconds):.2f} s"
    for budget, variant in ours.items():
        print(f"| {title} | {budget} | {cells(theirs[budget], plain)} | {cells(variant, plain)} |", flush=True)
        if budget in BUDGETS and variant:
            yield statistics.median(extra_times(theirs[budget], plain)), statistics.median(extra_times(variant, plain))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--device", type=torch.device, default=torch.device("cpu"))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the sizes; 4 suits a GPU")
    parser.add_argument("--rounds", type=int, default=21, help="of timing each variant in turn")
    options = parser.parse_args()
    if options.device.type == "cpu":
        require_vector_code()
        keep_freed_memory()
    torch.set_num_threads(1)
    torch._dynamo.config.recompile_limit = 64
    print(
        "| Model without a plan | Budget | Its peak | Its extra time | Our peak | Our extra time |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        pairs = [pair for name in options.only for pair in compare(name, options, Path(folder))]
    theirs, ours = (statistics.mean(each) for each in zip(*pairs, strict=True))
    print(
        f"\nAt {len(pairs)} peaks the extra time averages {theirs:.1%} under the budget, and {ours:.1%} under a plan."
    )
    print("Beside budget 0 stands our lowest plan.")


if __name__ == "__main__":
    main()
