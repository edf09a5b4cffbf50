"""What the sweep knows of a model, and how it records the real steps."""

import json
import zipfile
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tidemark
import torch
from measure import FORWARD, storage_bytes, timeline
from tidemark._recording.inputs import tensors_of, with_tensors
from tidemark._step import default_loss
from torch import Tensor, nn

Json = dict[str, Any]
Built = tuple[nn.Module, dict[str, Any] | tuple[Tensor, ...]]
STEPS = ("plain", "plan", "inference", "autocast")


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    build: Callable[[], Built]  # The model and its arguments, on the default device.
    steps: tuple[str, ...] = STEPS
    sizes: tuple[str, ...] = ()  # Those that depend on data, as NAME=N.
    decomposed: bool = False  # Exported, and run, after `run_decompositions()`.


def blocks_of(model: nn.Module) -> list[str]:
    """The outermost numbered modules that have parts and whose class repeats."""
    repeats = Counter(map(type, model.modules()))

    def search(module: nn.Module, prefix: str) -> Iterator[str]:
        for name, child in module.named_children():
            is_block = name[-1].isdigit() and repeats[type(child)] > 1 and any(child.children())
            if is_block and not isinstance(child, nn.Sequential | nn.ModuleList | nn.ModuleDict):
                yield prefix + name
            else:
                yield from search(child, f"{prefix}{name}.")

    return list(search(model, ""))


def measure_step(model: nn.Module, call: tuple[Any, Any], kind: str, device: str) -> Json:
    training = kind != "inference"

    def step() -> None:
        with (
            torch.profiler.record_function(FORWARD),
            torch.set_grad_enabled(training),
            torch.autocast(device, torch.bfloat16, enabled=kind == "autocast"),
        ):
            result = model(*call[0], **call[1])
            if training:
                loss = default_loss(result)
                if not any(tensor is loss for tensor in tensors_of(result)):
                    del result  # Only what comes back beside a loss is held.
        if training:
            loss.backward()
            model.zero_grad()

    if model.training != training:
        model.train(training)
    try:
        kernels = timeline(step, device)
    except RuntimeError:  # The first step filled a cache.
        kernels = timeline(step, device)
    resident = storage_bytes([*model.parameters(), *model.buffers(), *tensors_of(call)], device)
    return {
        "forward_ops": sum(kernel.forward for kernel in kernels),
        "ops": [kernel.name for kernel in kernels],
        "live_bytes": [resident + kernel.live_bytes for kernel in kernels],
    }


def measure_compiled(model: nn.Module, call: tuple[Any, Any]) -> Json:
    torch.compiler.reset()
    with tidemark.apply(model, {"format": "tidemark-plan", "version": 1}):
        kernels = tidemark.measure(model, call[0], kwargs=call[1], compile="model").timeline
    return {"ops": [name for name, _ in kernels], "live_bytes": [live for _, live in kernels]}


def doubled_batch(call: tuple[Any, Any], graph: Path) -> tuple[Any, int] | None:
    """The call with each sample twice, and its batch size; None if the graph's is fixed."""
    with zipfile.ZipFile(graph) as archive:
        header, *records = map(json.loads, archive.read("tidemark/graph.jsonl").splitlines())
    sizes = {symbol["label"]: symbol["exported"] for symbol in header["symbols"]}
    if "batch" not in sizes:
        return None
    grows = iter(any(isinstance(size, list) for size in records[at]["shape"][:1]) for at in header["inputs"])
    return with_tensors(call, lambda _, tensor: torch.cat([tensor] * 2) if next(grows) else tensor), 2 * sizes["batch"]


def record(
    case: Case, folder: Path, device: str, kinds: Container[str] = (*STEPS, "twice"), compiled: bool = False
) -> Json:
    """Writes NAME.pt2 and NAME.plan.json, and returns the measured steps."""
    torch.manual_seed(0)
    with torch.device(device):
        model, arguments = case.build()
    call = ((), arguments) if isinstance(arguments, dict) else (arguments, {})
    graph = folder / f"{case.name}.pt2"
    if case.decomposed:
        program = torch.export.export(model.train(), *call).run_decompositions()
        model = program.module()
        torch.export.save(program, graph)
    else:
        tidemark.capture(model.train(), call[0], graph, call[1], dynamic="twice" in kinds)
    blocks = blocks_of(model)
    steps = {}
    for kind in case.steps:
        if kind not in kinds or (kind == "plan" and not blocks) or (kind == "autocast" and device == "cpu"):
            continue
        if kind == "twice":
            if (batch := doubled_batch(call, graph)) is not None:
                with tidemark.apply(model, {"format": "tidemark-plan", "version": 1}):
                    steps[kind] = measure_step(model, batch[0], "plain", device) | {"batch": batch[1]}
            continue
        regions = [{"module": path} for path in blocks if kind == "plan"]
        plan = {"format": "tidemark-plan", "version": 1, "recompute": regions}
        if regions:
            graph.with_suffix(".plan.json").write_text(json.dumps(plan))
        try:
            with tidemark.apply(model, plan):
                steps[kind] = measure_step(model, call, kind, device)
        except tidemark.PlanError:
            continue  # These blocks change their arguments.
    if compiled and "plain" in steps and not case.decomposed:
        steps["compiled"] = measure_compiled(model, call)
    return steps
