"""Runs a step with and without a plan, and compares training, memory and time."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

from ._ambient import RandomState
from ._apply import apply_plan, unwrapped
from ._compiled.temporary import compiling
from ._install import suspended
from ._measure import Measurement, measure_step
from ._plan import Plan, PlanSource, read_plan
from ._step import OPTIMIZERS, Loss, Step, UsersStep

_AUTOCAST = {"as-exported": None, "autocast-bf16": torch.bfloat16, "autocast-fp16": torch.float16}
_Outcome = dict[str, Tensor]


@dataclass(frozen=True)
class Report:
    identical: bool | None
    """Whether loss, gradients, weights, buffers and random state agree to the bit. None if that cannot be told."""
    differences: dict[str, float]
    """For each tensor that differs, its largest error relative to its largest element."""
    planned: Measurement
    plain: Measurement | None
    """None if the step does not fit without the plan."""
    predicted: Mapping[str, Any]
    """The plan file's figures."""
    notes: list[str]
    agrees: bool | None = None
    """Whether training is identical or, if the step is compiled, the same within rounding."""

    @property
    def peak_error(self) -> float | None:
        """The predicted peak over the measured one, less 1."""
        predicted = self.predicted.get("peak_bytes")
        return None if predicted is None else float(predicted) / self.planned.peak_bytes - 1

    def __str__(self) -> str:
        verdicts = {True: "Training is bit-identical.", False: "Training DIFFERS.", None: "Training was not compared."}
        lines = [
            "Training is the same within rounding." if self.agrees and not self.identical else verdicts[self.agrees]
        ]
        if self.differences:
            name = max(self.differences, key=self.differences.__getitem__)
            lines += [f"{len(self.differences)} tensors differ, most of all {name}, by {self.differences[name]:.1e}."]
        lines += [f"{'':<18}{'predicted':>14}{'measured':>14}{'off by':>9}"]
        for label, prefix, run in (("with plan", "", self.planned), ("without", "plain_", self.plain)):
            peak, seconds = (run.peak_bytes, run.seconds) if run else (None, None)
            lines += [_row(f"Peak {label}", self.predicted.get(f"{prefix}peak_bytes"), peak, 2**-20, "MiB")]
            lines += [_row(f"Time {label}", self.predicted.get(f"{prefix}step_seconds"), seconds, 1e3, "ms")]
        return "\n".join(lines + self.notes)


def _row(label: str, predicted: float | None, measured: float | None, scale: float, unit: str) -> str:
    cells = ["-" if value is None else f"{value * scale:,.1f} {unit}" for value in (predicted, measured)]
    error = f"{predicted / measured - 1:+.1%}" if predicted and measured else "-"
    return f"{label:<18}{cells[0]:>14}{cells[1]:>14}{error:>9}"


def verify(
    model: nn.Module,
    args: Any,
    plan: PlanSource,
    kwargs: Mapping[str, Any] | None = None,
    *,
    step: Callable[..., Any] | None = None,
    loss: Loss | None = None,
    compile: str | None = None,
    compile_options: Mapping[str, Any] | None = None,
) -> Report:
    """Runs `model(*args, **kwargs)` with and without the plan, under the plan's optimizer, autocast and accumulation.

    `loss` turns the model's result into a scalar. With `step`, that function runs instead.
    Both steps are compiled as the plan says, or as `compile` does; `compile_options` go to torch.compile.
    The model is left as it was, with any plan that it had.
    """
    model, parsed = unwrapped(model), read_plan(plan)
    setup = parsed.setup
    optimizer = setup.get("optimizer", "none")
    autocast, accumulate = _AUTOCAST.get(setup.get("precision", "")), int(setup.get("accumulate", 1))
    optimizer = optimizer if optimizer in OPTIMIZERS else "none"
    run = (
        UsersStep(model, args, kwargs, step)
        if step
        else Step(model, args, kwargs, loss, optimizer, autocast, accumulate, setup.get("outputs", "held"))
    )
    return _verify(model, parsed, run, compile or parsed.compile, compile_options)


def _verify(model: nn.Module, parsed: Plan, step: Step, mode: str, options: Mapping[str, Any] | None) -> Report:
    @contextmanager
    def under(plan: Plan) -> Iterator[None]:
        with apply_plan(model, plan), compiling(model, mode, plan.layers, options):
            yield

    def agree(got: _Outcome, expected: _Outcome) -> bool:
        if mode == "none":
            return not _differences(got, expected)
        return _within_rounding(got, expected, _AUTOCAST.get(parsed.setup.get("precision", "")))

    notes = _setup_notes(parsed, step.device)
    agrees, differences, plain = None, {}, None
    with suspended(model):
        with under(parsed):
            got, planned = _outcome(step), measure_step(step)
        try:
            # An empty plan turns off the same cache and checkpointing that capture did.
            with under(replace(parsed, regions=(), drop=(), offload={}, loss_chunks=0, predicted={})):
                expected, plain = _outcome(step), measure_step(step)
                differences, agrees = _differences(got, expected), agree(got, expected)
                if not agrees and not agree(again := _outcome(step), expected):
                    agrees = None
                    notes.append(_why_unsteady(_differences(again, expected), step.device))
        except torch.OutOfMemoryError:
            notes.append("Without the plan the step runs out of memory; compare training at a smaller batch.")
    if differences and parsed.loss_chunks:
        notes.append("The plan chunks the loss, which changes rounding.")
    identical = None if agrees is None else not differences
    return Report(identical, differences, planned, plain, parsed.predicted, notes, agrees)


def _within_rounding(got: _Outcome, expected: _Outcome, autocast: torch.dtype | None) -> bool:
    """To half the digits of the coarsest type. A gradient that is all rounding is held to the size of the others."""
    if got.keys() != expected.keys():
        return False
    norms = {name: float(each.double().norm()) for name, each in expected.items() if each.is_floating_point()}
    types = {expected[name].dtype for name in norms} | {autocast or torch.float64}
    tolerance = max(torch.finfo(each).eps for each in types) ** 0.5
    kinds = defaultdict(list)
    for name, norm in norms.items():
        kinds[name.split()[1]].append(norm)
    usual = {kind: median(each) for kind, each in kinds.items()}
    return all(
        name in norms
        and (got[name].double() - expected[name].double()).norm()
        <= tolerance * max(norms[name], usual[name.split()[1]])
        for name in _differences(got, expected)
    )


def _why_unsteady(differences: dict[str, float], device: torch.device) -> str:
    """Kernels that add up in any order are nearly all an accelerator's, and in the backward pass."""
    start = "Two steps without the plan differ too"
    if device.type != "cpu" and all(name.startswith("the gradient") for name in differences):
        return f"{start}, in their gradients only; try torch.use_deterministic_algorithms(True)."
    return f"{start}, so the step may read a state that could not be reset, such as a library's or the clock."


def _setup_notes(plan: Plan, device: torch.device) -> list[str]:
    reproduced: dict[str, Container[str]]
    reproduced = {"optimizer": OPTIMIZERS, "precision": _AUTOCAST, "shard": {"none"}, "mode": {"train"}}
    reproduced |= {"update": {"after-backward"}, "recipe": {"plain"}, "offload": {"activations"}}
    apart = [f"--{key} {value}" for key, value in plan.setup.items() if value not in reproduced.get(key, {value})]
    if "device" in plan.setup and (plan.setup["device"] == "cpu") != (device.type == "cpu"):
        apart.append(f"--device {plan.setup['device']}")
    return [f"The prediction is for {', '.join(apart)}, which this run on {device} is not."] if apart else []


def _outcome(step: Step) -> _Outcome:
    """All that one step leaves behind, kept off the accelerator."""
    with step.leaving_no_trace() as before:
        left = step.outcome()
        left |= {f"the gradient of {name}": p.grad for name, p in step.model.named_parameters() if p.grad is not None}
        left |= {f"the buffer {name}": buffer for name, buffer in step.model.named_buffers()}
        left |= {f"the weight {name}": p for name, p in step.model.named_parameters() if before.has_changed(p)}
        random = RandomState.of_devices([step.device])
        left |= {f"the random state of {generator.device}": state for generator, state in random.states.items()}
        return {name: tensor.detach().to_dense().to("cpu", copy=True) for name, tensor in left.items()}


def _differences(got: _Outcome, expected: _Outcome) -> dict[str, float]:
    differences = dict.fromkeys(got.keys() ^ expected.keys(), float("inf"))
    for name in got.keys() & expected.keys():
        a, b = got[name], expected[name]
        if not torch.equal(a.reshape(-1).view(torch.uint8), b.reshape(-1).view(torch.uint8)):
            differences[name] = float((a.double() - b.double()).abs().max() / b.double().abs().max())
    return differences
