"""Follows Dynamo as it traces one graph, and compiles that graph under the plan."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, fx
from torch._dynamo.backends.distributed import DDPOptimizer
from torch._functorch import config
from torch.utils._pytree import tree_leaves

from .._errors import PlanError
from .._plan import CallRef, Region
from .kernels import Kernel, Kernels
from .parts import Call, Part, missing_calls
from .tags import holding_seeds, is_recomputed, tag

Fates = dict[str, list[bool | None]]


@dataclass(eq=False)
class Running:
    """A call that Python itself runs. It may take several graphs, or none."""

    call: Call
    is_compiled: bool
    graphs: int = 0
    is_superseded: bool = False  # It was opened around the module's hooks, and another within them.


class _Thread(threading.local):
    running: Running | None = None  # The innermost.


thread = _Thread()


def graph_of(output: Any, around: Call | None = None) -> "Graph":
    """`output` is Dynamo's OutputGraph. `around` is the running call whose code the graph is traced from."""
    if not isinstance(output.compiler_fn, Graph):
        output.compiler_fn = Graph(output.compiler_fn, around)
    graph: Graph = output.compiler_fn
    return graph


class Graph:
    """Takes the place of the back end."""

    def __init__(self, backend: Any, around: Call | None) -> None:
        # DDP would cut the graph at each bucket, and hold whatever crosses a cut.
        splitter = getattr(backend, "__self__", None)
        self._backend = splitter.backend_compile_fn if isinstance(splitter, DDPOptimizer) else backend
        self.__name__ = getattr(self._backend, "__name__", "tidemark")
        self._around = around
        self._open: list[Call] = []
        self._calls: list[Call] = []
        self._owners: dict[fx.Node, Call] = {}
        self._seen: set[fx.Node] = set()
        self._counts: Counter[Part] = Counter()
        self._spans: dict[Region, set[int]] = {}  # The members so far, of those that are unfinished.
        self._problems: list[str] = []
        self._refusal: str | None = None

    def _current(self) -> Call | None:
        return self._open[-1] if self._open else self._around

    def _attribute(self, graph: fx.Graph) -> None:
        """Gives the nodes since the last time to the call that is open."""
        call = self._current()
        for node in reversed(graph.nodes):
            if node in self._seen:
                break
            self._seen.add(node)
            if call:
                self._owners[node] = call

    def enter(self, graph: fx.Graph, part: Part, is_training: bool, is_forward: bool, tally: str | None) -> None:
        """Around a module's hooks, and again around its `forward`. Without a tally the whole pass is in this graph."""
        self._attribute(graph)
        self._refusal = self._refusal or part.refusal()
        outer = self._current()
        if not self._open:
            self._counts.clear()
        if is_forward and outer and outer.part is part and not outer.in_forward:
            call = outer
        else:
            call = Call(part, is_training, self._counts[part], outer.region if outer else None)
            self._counts[part] += 1
            self._calls.append(call)
        self._open.append(call)
        if is_forward and call is not self._around:
            call.in_forward = True
            call.ordinal = call.ordinal if tally is None else len(tally)
            self._join_region(call)

    def leave(self, graph: fx.Graph, part: Part) -> None:
        self._attribute(graph)
        call = self._open.pop()
        while call.part is not part:  # The model has caught an exception.
            call = self._open.pop()
        if not call.in_forward and call is not self._around:
            self._join_region(call)
        if not self._open and not part.site.path and not part.shared.in_pass and call.is_training:
            self._problems += missing_calls(part.shared, self._counts.__getitem__)

    def _join_region(self, call: Call) -> None:
        if call.region is not None or (membership := call.membership()) is None:
            return
        region, at = membership
        members = call.region = self._spans.setdefault(region, set())
        members.add(at)
        if len(members) == len(region.members):
            del self._spans[region]

    def __call__(self, module: fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        if self._refusal:
            return _refusing(self._refusal)
        kernels = Kernels()
        kernels.label(module, self._owners, self._around)
        results = tree_leaves([node.meta.get("example_value") for node in module.graph.output_node().all_input_nodes])
        has_backward = any(isinstance(each, Tensor) and each.grad_fn for each in results)
        users_pass, tagged = config.joint_custom_pass, []

        def joint_pass(joint: fx.GraphModule, joint_inputs: Any) -> Any:
            self._name(kernels.found)
            tag(joint.graph, kernels.behind)
            tagged.append(joint)
            return users_pass(joint, joint_inputs) if callable(users_pass) else joint

        # AOTAutograd's cache does not know the plan. Inductor's own goes by the graphs that the partitioner made.
        uncached = {"enable_autograd_cache": False, "enable_remote_autograd_cache": False}
        calls = [*self._calls, *filter(None, [self._around])]
        name, is_planned = calls[0].part.shared.plan.name, any(c.region is not None or c.names() for c in calls)
        with (
            config.patch({"joint_custom_pass": joint_pass, **uncached}),
            kernels.watching(),
            holding_seeds(),
            _frugal(self._backend) if is_planned else nullcontext(),
        ):
            compiled = self._backend(module, inputs)
        if has_backward and is_planned and not tagged:
            return _refusing(f"{name} needs a back end that partitions the graph, as torch.compile's default does")
        fates: defaultdict[Call | None, Fates] = defaultdict(lambda: defaultdict(list))
        for kernel in kernels.found:
            fates[kernel.call][str(kernel.family)].append(is_recomputed(kernel) if tagged else None)
        for call in self._calls:
            call.fates.update(fates[call])
        problems = list(self._all_problems())
        return _reporting(compiled, fates[self._around] if self._around else None, name, problems[:1])

    def _name(self, kernels: list[Kernel]) -> None:
        """A running call's earlier kernels were in other graphs."""
        names = {call: call.names() for call in {kernel.call for kernel in kernels}}
        counts: Counter[tuple[Call, str]] = Counter()
        for kernel in kernels:
            call, family = kernel.call, str(kernel.family)
            if named := names[call].get((family, len(call.fates[family]) + counts[call, family])):
                kernel.is_dropped, kernel.is_kept = named[1], not named[1]
            counts[call, family] += 1

    def _all_problems(self) -> Iterator[str]:
        layers = [CallRef(call.part.site.path) for call in self._calls if call.part.is_layer]
        if len(layers) > 1:
            yield (
                f"it is for layers that are compiled one by one, but {layers[0]} and {layers[1]} are in one graph; "
                "compile each layer, or plan with `--compile model`"
            )
        yield from self._problems
        yield from map(why_span_falls_apart, self._spans)
        for call in self._calls:
            yield from call.problems()


def _frugal(backend: Any) -> AbstractContextManager[Any]:
    """Inductor is told through its options, since those reach the backward graph, which is compiled when it runs."""
    inductor = users_backend(backend)
    if not isinstance(inductor, torch._TorchCompileInductorWrapper):
        return nullcontext()
    from .scheduling import frugal_options  # Slow to import, and eager plans do without.

    return patch.object(inductor, "config", frugal_options() | inductor.config)


def users_backend(wrapper: Any) -> Any:
    while hasattr(wrapper, "_torchdynamo_orig_backend"):
        wrapper = wrapper._torchdynamo_orig_backend
    return wrapper


def why_span_falls_apart(span: Region) -> str:
    return f"{span} falls apart, since its members are not compiled as one graph; plan with `--compile layers`"


def _refusing(message: str) -> Callable[..., Any]:
    """Dynamo would wrap an error of the back end in one of its own."""

    def refuse(*_: Any) -> Any:
        raise PlanError(message)

    return refuse


def _reporting(compiled: Callable[..., Any], own: Fates | None, plan: str, problems: list[str]) -> Callable[..., Any]:
    """The graph may run for other calls than the one that it was traced from, so each run tells what it did."""

    def run(*args: Any) -> Any:
        running = thread.running
        if running is None:
            if problems:
                raise PlanError(f"{plan} does not take effect: {problems[0]}")
        else:
            running.call.part.shared.audit.effects.problems += problems
            running.graphs += 1
            for family, fates in (own or {}).items():
                running.call.fates[family] += fates
        return compiled(*args)

    return run
