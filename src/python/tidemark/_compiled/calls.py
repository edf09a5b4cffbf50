"""Runs the calls of planned modules under torch.compile.

Dynamo traces a call within its caller's graph where it can. The outermost call, and any with a graph break within it,
is run by Python, and the graphs that Dynamo then makes of its code are cached apart, by what the plan asks of it.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from torch._C._dynamo.eval_frame import set_eval_frame
from torch._dynamo import config
from torch._dynamo.comptime import comptime
from torch._dynamo.convert_frame import compile_lock
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer as with_side_effects

from .._errors import PlanError
from .._kernels import Args, Kwargs
from .._passes import Forward
from .._plan import CallRef
from .frames import never_compiled_alone, new_frame
from .graphs import Graph, Running, graph_of, thread, users_backend, why_span_falls_apart
from .parts import Call, Part, missing_calls

# What Dynamo is told of each new frame: None outside torch.compile, and False if it only runs what it has.
Callback = Any


def run_traced(module: nn.Module, part: Part, is_forward: bool, forward: Forward, args: Args, kwargs: Kwargs) -> Any:
    """Dynamo traces this. `_enter` and `_leave` run as it does so, and read the local variables."""
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    _tally = with_side_effects(_note_call, part, is_forward) if part.shared.in_pass else None
    _signature, _is_training = part.signature, module.training
    comptime(_enter)
    result = forward(*args, **kwargs)
    comptime(_leave)
    return result


def _note_call(part: Part, is_forward: bool) -> str:
    part.ran = True
    return part.note_call() if is_forward else ""


def _traced_state(context: Any) -> tuple[Graph, torch.fx.Graph, Part]:
    """The part comes without a guard on its identity."""
    output = context._i_will_not_complain_if_bc_breaks_InstructionTranslator().output
    part = context.get_local("part")._i_will_not_complain_if_bc_breaks_VariableTracker().value
    return graph_of(output, _compiling.get("around")), output.graph, part


def _enter(context: Any) -> None:
    graph, nodes, part = _traced_state(context)
    names = ("_signature", "_is_training", "is_forward", "_tally")
    _, *facts = (context.get_local(name).as_python_constant() for name in names)  # Which guards each.
    graph.enter(nodes, part, *facts)


def _leave(context: Any) -> None:
    graph, nodes, part = _traced_state(context)
    graph.leave(nodes, part)


def with_callback(callback: Callback, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before = set_eval_frame(callback)
    try:
        return function(*args, **kwargs)
    finally:
        set_eval_frame(before)


never_compiled_alone(with_callback)

_compiling: dict[str, Call] = {}  # Under Dynamo's lock.


@dataclass(frozen=True)
class _CacheKey:
    backend: Any
    signature: str
    ordinal: int
    in_region: bool


class _PlannedCallback:
    """Dynamo reuses a graph only under an equal back end, which it finds by following `_torchdynamo_orig_backend`."""

    def __init__(self, users: Callback, call: Call) -> None:
        self.users, self._call = users, call
        backend = users_backend(users)
        self._torchdynamo_orig_backend = _CacheKey(backend, call.part.signature, call.ordinal, call.region is not None)

    def __call__(self, *frame: Any) -> Any:
        original = OutputGraph.call_user_compiler

        def call_user_compiler(output: OutputGraph, *args: Any) -> Any:
            graph_of(output, self._call)
            return original(output, *args)

        planned = patch.object(OutputGraph, "call_user_compiler", call_user_compiler)
        with compile_lock, planned, patch.dict(_compiling, around=self._call):
            return self.users(*frame)


def run_outside_graph(
    callback: Callback, module: nn.Module, part: Part, is_forward: bool, forward: Forward, args: Args, kwargs: Kwargs
) -> Any:
    """For a call that Python runs. Dynamo is off until this hands it `callback` again."""
    callback = callback.users if isinstance(callback, _PlannedCallback) else callback
    outer = thread.running
    # Dynamo begins at no frame of PyTorch's own modules, such as Sequential, unless it is given one around it.
    if callback and (part.subtree or not outer or not outer.is_compiled or outer.call.region is not None):
        forward = partial(_frame_for(module, part), forward)
    if not torch.is_grad_enabled():
        return with_callback(callback, forward, *args, **kwargs)
    if refusal := part.refusal():
        raise PlanError(refusal)
    if is_forward and not callback and part.must_be_compiled():
        raise PlanError(_why_not_compiled(part, callback))
    with ExitStack() as stack:
        if not part.shared.in_pass:
            stack.enter_context(_whole_pass(part, module.training))
        call = stack.enter_context(_running(part, module.training, is_forward, bool(callback)))
        if callback and (part.subtree or call.region is not None):
            callback = _PlannedCallback(callback, call)
        return with_callback(callback, forward, *args, **kwargs)


def _frame_for(module: nn.Module, part: Part) -> Callable[..., Any]:
    frames, key = part.shared.frames, (type(module), part.subtree)
    return frames.get(key) or frames.setdefault(key, new_frame())


def _why_not_compiled(part: Part, callback: Callback) -> str:
    plan, call = part.shared.plan, CallRef(part.site.path)
    if callback is False:
        return f"{plan.name} does not take effect: the compiler has given up on {call}, as at its `recompile_limit`"
    remedy = "each repeated layer" if plan.compile == "layers" else "the model"
    return (
        f"{plan.name} was made with `--compile {plan.compile}`, but {call} runs eagerly. "
        f"Pass {remedy} to torch.compile, or plan without `--compile`"
    )


@contextmanager
def _whole_pass(part: Part, is_training: bool) -> Iterator[None]:
    shared = part.shared
    for each in shared.planned:
        each.tally, each.ran = "", False
        if each.skipped_with:
            each.skipped_with.ran = False
    shared.audit.effects.problems.clear()
    # Layers with different plans need graphs of their own, and none may fall back to eager for that.
    limits = {
        name: getattr(config, name) * shared.variants for name in ("recompile_limit", "accumulated_recompile_limit")
    }
    shared.in_pass = True
    try:
        with config.patch(limits):
            yield
    finally:
        shared.in_pass = False
    if not part.site.path and shared.plan.compile != "none":
        shared.audit.effects.problems += missing_calls(shared, lambda each: max(len(each.tally), each.ran))
    if part.site.path:  # The loop calls parts of the model, so no call is known to end the first step.
        shared.audit.passed = False
    shared.audit.judge(is_training)


@contextmanager
def _running(part: Part, is_training: bool, is_forward: bool, is_compiled: bool) -> Iterator[Call]:
    outer, problems = thread.running, part.shared.audit.effects.problems
    is_inner = outer is not None and outer.call.part.shared is part.shared
    call = Call(part, is_training, len(_note_call(part, is_forward)), in_forward=is_forward)
    if outer and is_inner:
        call.region = outer.call.region
        outer.is_superseded |= outer.call.part is part and not outer.call.in_forward
    membership = call.membership() if call.region is None and is_compiled else None
    if membership:
        call.region = membership
        if len(membership[0].members) > 1:
            problems.append(why_span_falls_apart(membership[0]))
    running = thread.running = Running(call, is_compiled)
    try:
        yield call
    finally:
        thread.running = outer
    if outer:
        outer.graphs += running.graphs
    if membership and not running.graphs:
        problems.append(f"{membership[0]} cannot be recomputed, since the compiler traces none of it")
    if not running.is_superseded:
        problems += call.problems()
