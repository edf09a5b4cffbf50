"""Records the fixtures: each model's graph without weights, and what its steps really take."""

import argparse
import gc
import json
import re
import tempfile
import traceback
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from measure import FORWARD, Kernel, steady_state, storage_bytes
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from zoo import MODELS, Model

Json = dict[str, Any]
UPDATES = {"foreach": {"foreach": True}, "fused": {"fused": True}, "for-loop": {"foreach": False}}


@dataclass(frozen=True)
class Setup:
    training: bool = True
    autocast: bool = False
    plan: str | None = None
    adamw: str | None = None


def setups(model: Model) -> dict[str, Setup]:
    chosen = {
        "plain": Setup(),
        "every_block": Setup(plan="every_block"),
        "every_other_block": Setup(plan="every_other_block"),
        "inference": Setup(training=False),
        "adamw_foreach": Setup(adamw="foreach"),
    }
    if model.every_update:
        chosen |= {"adamw_fused": Setup(adamw="fused"), "adamw_for_loop": Setup(adamw="for-loop")}
    if model.dtype == torch.float32:
        chosen |= {
            "autocast": Setup(autocast=True),
            "autocast_every_block": Setup(autocast=True, plan="every_block"),
            "autocast_every_other_block_adamw": Setup(autocast=True, plan="every_other_block", adamw="foreach"),
        }
    return chosen


@contextmanager
def recomputing(module: nn.Module, paths: list[str]) -> Iterator[None]:
    def recomputed(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # DenseNet passes a list that grows afterwards.
        copies = [arg.copy() if isinstance(arg, list) else arg for arg in args]
        return checkpoint(forward, *copies, use_reentrant=False, **kwargs)

    with ExitStack() as patches:
        for path in paths:
            block = module.get_submodule(path)
            patches.enter_context(patch.object(block, "forward", partial(recomputed, block.forward)))
        yield


def measure_setup(
    module: nn.Module, inputs: tuple[Tensor, ...], setup: Setup, device: str
) -> tuple[Json, list[Kernel]]:
    optimizer = torch.optim.AdamW(module.parameters(), 1e-6, **UPDATES[setup.adamw]) if setup.adamw else None

    def step() -> None:
        with (
            torch.profiler.record_function(FORWARD),
            torch.set_grad_enabled(setup.training),
            torch.autocast(device, torch.bfloat16, enabled=setup.autocast),
        ):
            result = module(*inputs)
            if setup.training and result.dim():
                result = result.sum()
        if setup.training:
            result.backward()
            del result
            if optimizer:
                optimizer.step()
            module.zero_grad()

    module.train(setup.training).zero_grad()
    figures, kernels = steady_state(step, device)
    state = [t for entry in optimizer.state.values() for t in entry.values()] if optimizer else []
    resident = storage_bytes([*module.parameters(), *module.buffers(), *inputs, *state], device)
    peak = max(kernels, key=lambda kernel: kernel.live_bytes)
    return {
        "resident_bytes": resident,
        "peak_bytes": resident + peak.live_bytes,
        "peak_op": peak.name,
        "allocator_peak_bytes": resident + max(kernel.highest_bytes for kernel in kernels),
        **figures,
    }, kernels


def write_timeline(path: Path, kernels: list[Kernel], resident: int) -> None:
    columns = {
        "forward_ops": sum(kernel.forward for kernel in kernels),
        "ops": [kernel.name for kernel in kernels],
        "live_bytes": [resident + kernel.live_bytes for kernel in kernels],
        "highest_bytes": [resident + kernel.highest_bytes for kernel in kernels],
    }
    for name in ("changes", "seconds", "shapes", "dtypes", "launches"):
        columns[name] = [getattr(kernel, name) for kernel in kernels]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(columns))


def record_steps(name: str, model: Model, options: argparse.Namespace) -> bool:
    """A setup that fails is reported and left out, so that the others are still measured."""
    module, inputs = model.build(options.device), model.inputs(options.device)
    plans, steps = model.plans(module), {}
    for label, setup in setups(model).items():
        try:
            with recomputing(module, plans[setup.plan] if setup.plan else []):
                figures, kernels = measure_setup(module, inputs, setup, options.device)
        except (RuntimeError, ValueError):
            traceback.print_exc()
            continue
        steps[label] = asdict(setup) | figures
        if options.timelines:
            write_timeline(options.timelines / f"{name}.{label}.json", kernels, figures["resident_bytes"])
    path = options.folder / "truth.json"
    truth = json.loads(path.read_text()) if path.exists() else {}
    truth[name] = {
        "device": torch.cuda.get_device_name() if options.device == "cuda" else "cpu",
        "torch": torch.__version__,
        "input_shape": model.shape,
        "parameter_bytes": storage_bytes(module.parameters(), options.device),
        "plans": plans,
        "steps": steps,
    }
    path.write_text(json.dumps(dict(sorted(truth.items())), indent=1) + "\n")
    return len(steps) == len(setups(model))


def record_graph(name: str, model: Model, options: argparse.Namespace) -> bool:
    """Exports real tensors, since fake ones lose weight tying, and then drops their contents."""
    program = torch.export.export(model.build(options.device), model.inputs(options.device))
    program.example_inputs = None
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, f"{name}.pt2")
        torch.export.save(program, whole)
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(options.folder / whole.name, "w") as target:
            for entry in source.namelist():
                content = b"" if re.search(r"/(weight|tensor)_\d+$", entry) else source.read(entry)
                content = re.sub(rb'(File \\")[^"]*/', rb"\1", content)  # Folders in stack traces.
                method = zipfile.ZIP_DEFLATED if content else zipfile.ZIP_STORED
                target.writestr(zipfile.ZipInfo(entry), content, method, compresslevel=9)
    return True


def main() -> int:
    recorders = {"graphs": record_graph, "steps": record_steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=recorders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), metavar="NAME")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny inputs, to try the script out")
    parser.add_argument("--timelines", type=Path, help="a folder for every step's list of kernels")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    gc.freeze()  # Collections then skip the imported libraries.
    failures = 0
    for name in options.models:
        model = MODELS[name].shrunk() if options.small else MODELS[name]
        with model.same_path_as_export():
            complete = recorders[options.what](name, model, options)
        print(name, "recorded" if complete else "is incomplete", flush=True)
        failures += not complete
        gc.collect()
        torch.cuda.empty_cache()
    return min(failures, 1)


if __name__ == "__main__":
    raise SystemExit(main())
