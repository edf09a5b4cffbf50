"""One run of a step under the recorder, and the runs that a capture takes."""

import gc
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .._install import suspended
from .._libraries import as_in_training, checkpointing_switches
from .._modes import enter_training
from .._state import State
from .calls import Calls
from .control_flow import ControlFlow
from .dispatcher import recording_operators
from .functions import Functions
from .inputs import Example, tensors_of
from .key_values import Cached, has_cache, mark_cached, watching_cache
from .leftovers import noting_leftovers, remove_shadows
from .places import run_users_code
from .recording import Answers, Recording
from .surface import Surface, tensor_handlers
from .tape import Resident
from .training import Training
from .types import ChosenTypes, NarrowTypes

StepFunction = Callable[..., Any]

_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Subject:
    model: nn.Module
    wrapped: nn.Module  # As the step is given it: within DDP or torch.compile.
    step: StepFunction | None
    example: Example


def record(subject: Subject) -> Recording:
    """The first run is the graph. Two more, at fixed sizes, tell what its casts mean and what inference caches."""
    model, answers = subject.model, Answers()
    with _one_at_a_time, suspended(model), _without_collections(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        before = State([model, subject.step, subject.example.args, subject.example.kwargs])
        before.add_generators_of(each.device for each in model.parameters())
        recording = Recording(type(model), answers)
        types = ChosenTypes(recording)
        with _put_back(before, recording, model), noting_leftovers(recording, model):
            _run(subject, recording, types.call, is_main=True)

        # Not every model runs in these ways. The graph does not depend on them.
        fixed = replace(subject, example=replace(subject.example, free=frozenset()))
        narrow = None
        if types.needs_probe():
            probe = Recording(type(model), answers, narrow=True)
            narrow = NarrowTypes(probe)
            with suppress(Exception), _put_back(before, probe, model):
                _run(fixed, probe, narrow.call)
        types.annotate(narrow)
        if subject.step is None and has_cache(model):
            probe, cached = Recording(type(model), answers), Cached()
            with suppress(Exception), _put_back(before, probe, model), watching_cache(probe, cached):
                _run(fixed, probe, lambda func, args, kwargs: func(*args, **kwargs), training=False)
            mark_cached(recording.tape, cached)
    return recording


@contextmanager
def _without_collections() -> Iterator[None]:
    """When a cycle is collected is chance, which must not decide how long the graph holds a tensor."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _put_back(before: State, recording: Recording, model: nn.Module) -> Iterator[None]:
    try:
        for module in model.modules():
            vars(module).update(dict.fromkeys(checkpointing_switches(module), False))
            vars(module).pop("_compiled_call_impl", None)
        yield
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        before.restore()
        remove_shadows(recording)


def _run(subject: Subject, recording: Recording, otherwise: Any, is_main: bool = False, training: bool = True) -> None:
    model = subject.model
    enter_training(model) if training else model.eval()
    _add_weights(recording, model)
    code = partial(subject.step, subject.wrapped) if subject.step else model
    args, kwargs = _shadow_inputs(recording, subject.example, code if subject.step else model.forward)
    steps, flow = Training(recording), ControlFlow(recording)
    flow.surface = Surface(tensor_handlers(recording) | flow.handlers() | steps.handlers(), otherwise)
    with ExitStack() as stack:
        stack.enter_context(as_in_training())
        stack.enter_context(_without_ddp(recording))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(torch.set_grad_enabled(training))
        stack.enter_context(Calls(recording, model, judging=is_main, caching=not training).watching())
        stack.enter_context(Functions(recording, measuring=is_main).watching())
        stack.enter_context(steps.watching())
        stack.enter_context(recording.breaks.watching(recording.is_running))
        stack.enter_context(recording_operators(recording))
        stack.enter_context(flow.surface)
        result = run_users_code(code, *args, **kwargs)
    recording.tape.outputs = [recording.traced(tensor) for tensor in tensors_of(result)]
    del result
    steps.finish(is_whole_step=subject.step is not None)


def _without_ddp(recording: Recording) -> AbstractContextManager[Any]:
    """Its own forward prepares for a backward pass that will not come. `--shard` models it."""
    original: Any = DistributedDataParallel.forward

    def forward(wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper.module(*args, **kwargs) if recording.is_running() else original(wrapper, *args, **kwargs)

    return patch.object(DistributedDataParallel, "forward", forward)


def _add_weights(recording: Recording, model: nn.Module) -> None:
    for path, parameter in model.named_parameters(remove_duplicate=False):
        name = "p_" + path.replace(".", "_")
        recording.add_resident(Resident(parameter, "parameter", name, path, parameter.requires_grad))
    for path, buffer in model.named_buffers(remove_duplicate=False):
        recording.add_resident(Resident(buffer, "buffer", "b_" + path.replace(".", "_"), path))


def _shadow_inputs(recording: Recording, example: Example, function: Any) -> Any:
    batch = example.batch()

    def shadow(name: str, real: Tensor) -> Tensor:
        kinds = {axis: kind for axis, kind in example.kinds_of(real, batch).items() if kind in example.free}
        shape = [
            recording.sizes.new(kinds[axis], n) if axis in kinds and n > 1 else n for axis, n in enumerate(real.shape)
        ]
        layout = recording.layouts.dense(shape, recording.type_of(real), real.device, real) if kinds else None
        traced = recording.add_resident(Resident(real, "input", name, trains=real.requires_grad), layout)
        recording.tape.inputs.append(traced)
        return real if traced.layout.is_sparse else recording.shadow(traced)

    return example.with_tensors(function, shadow)
