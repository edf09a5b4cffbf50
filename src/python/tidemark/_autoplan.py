"""Records a loop's step when it first runs, plans for it, applies the plan and checks it."""

import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ._apply import apply, unwrapped
from ._capture import capture
from ._cards import device_option
from ._command import run_command
from ._compiled.temporary import compile_mode_of, is_compiled
from ._errors import PlanError, PlanWarning
from ._kernels import Args
from ._libraries import is_under_fsdp
from ._meter import Meter
from ._recording.inputs import tensors_of

_TOLERANCE = 0.1  # The measurement has kernels' workspace, which `peak_bytes` leaves out.


@dataclass
class Outcome:
    project: Path
    description: str
    predicted_bytes: int
    measured_bytes: int | None = None
    """Of the first step under the plan, with the workspace inside kernels."""


class Autoplan:
    def __init__(
        self,
        budget: str | int | None = None,
        *,
        folder: str | os.PathLike[str] = "tidemark-runs",
        device: str | None = None,
        options: Sequence[str] = (),
    ) -> None:
        """`budget` and `device` are as for the command, and `options` are more words for it."""
        self.outcome: Outcome | None = None
        self._budget, self._parent, self._device, self._options = budget, Path(folder), device, list(options)
        self._folder: Path | None = None
        self._planned_elements = -1
        self._meter: Meter | None = None
        self._tunes_kernels = False  # A compiler does in the first step, on memory of its own.

    def has_planned_for(self, batch: Any) -> bool:
        return _elements(batch) <= self._planned_elements

    def before_step(
        self,
        model: nn.Module,
        step: Callable[..., Any],
        args: Args,
        kwargs: Mapping[str, Any],
        accumulate: int = 1,
        wrapped: nn.Module | None = None,
    ) -> None:
        """Plans anew for any batch that is larger than all before it. `wrapped` is the model as the loop calls it."""
        if self.has_planned_for((args, kwargs)):
            return
        self.stop_measuring()
        folder = self._own_folder()
        device = next(model.parameters()).device
        graph = capture(model, args, folder / "step.pt2", kwargs, step=step, dynamic=self.outcome is None)
        self._device = self._device or device_option(device, graph)
        mode = (
            "model" if is_compiled(step) else compile_mode_of(model if wrapped is None else wrapped, unwrapped(model))
        )
        setup = ["--device", self._device, *_setup_of(model, accumulate, mode), *self._options]
        self._tunes_kernels = mode != "none" and device.type != "cpu"
        budget = [] if self._budget is None else ["--budget", self._budget]
        plan, project = folder / "plan.json", folder / "step.tidemark"
        planned = run_command("plan", graph, *setup, *budget, "-o", plan, "--json")
        if self.outcome is None:  # The user may have it open by now.
            run_command("save", graph, "--plan", plan, *budget, "-o", project)
        apply(model, plan)
        is_first, self._planned_elements = self.outcome is None, _elements((args, kwargs))
        self.outcome = Outcome(project, str(planned["plan"]["description"]), int(planned["peak_bytes"]))
        _say(f"{self.outcome.description}; predicted peak {_size(self.outcome.predicted_bytes)}. Open {project}")
        if is_first and not torch._C._autograd._profiler_enabled():
            self._meter = Meter(model, (args, kwargs), device)

    def after_step(self, is_whole: bool = True) -> None:
        """A step of several micro-batches is whole once an optimizer has run."""
        if not self._meter or not self.outcome or not (is_whole or self._meter.has_updated()):
            return
        (peak, with_state), self._meter = self._meter.peak_range(), None
        predicted, self.outcome.measured_bytes = self.outcome.predicted_bytes, peak
        state = f", without the {_size(with_state - peak)} of optimizer state that it made" if with_state > peak else ""
        _say(f"the first step peaked at {_size(peak)}{state}")
        if not (0 if self._tunes_kernels else peak / (1 + _TOLERANCE)) <= predicted <= with_state * (1 + _TOLERANCE):
            message = f"the first step took {_size(peak)}, but {_size(predicted)} was predicted; see `tidemark.verify`"
            warnings.warn(message, PlanWarning, stacklevel=2)

    def stop_measuring(self) -> None:
        if self._meter:
            self._meter.close()
            self._meter = None

    def _own_folder(self) -> Path:
        """A new one for each run and rank, so that no project is overwritten."""
        if self._folder is None:
            self._parent.mkdir(parents=True, exist_ok=True)
            self._folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self._parent))
        return self._folder


def _setup_of(model: nn.Module, accumulate: int, mode: str) -> list[object]:
    words: list[object] = ["--accumulate", accumulate, *["--compile", mode] * (mode != "none")]
    if is_under_fsdp(model) or any(
        hasattr(parameter, "ds_id") or hasattr(parameter, "_fsdp_flattened") for parameter in model.parameters()
    ):
        raise PlanError("the model's weights are sharded already; capture it before that, and plan with --shard")
    if (
        torch.distributed.is_available()
        and torch.distributed.is_initialized()
        and torch.distributed.get_world_size() > 1
    ):
        words += ["--shard", "ddp", "--ranks", torch.distributed.get_world_size()]
    return words


def _elements(batch: Any) -> int:
    return sum(tensor.numel() for tensor in tensors_of(batch))


def _size(count: int) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 2**30 else f"{count / 2**20:.1f} MiB"


def _say(sentence: str) -> None:
    print(f"tidemark: {sentence}", file=sys.stderr)


class PlannedStep(Autoplan):
    """Calls `step(model, *args, **kwargs)`, one whole step, under a plan that it makes at the first call."""

    def __init__(self, step: Callable[..., Any], budget: str | int | None = None, **settings: Any) -> None:
        super().__init__(budget, **settings)
        self._step = step

    def __call__(self, model: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        self.before_step(model, self._step, args, kwargs)
        try:
            result = self._step(model, *args, **kwargs)
            self.after_step()
        finally:
            self.stop_measuring()
        return result
