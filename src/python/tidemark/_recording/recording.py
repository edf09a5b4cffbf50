"""Turns each operator that the model calls into an entry of the tape, and gives back shadows of its results."""

import re
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import CaptureError
from .breaks import Breaks
from .derivatives import note_derivative
from .layouts import Layouts, Made, depends_on_data
from .places import at, current_place
from .shadow import STRAY, Shadow
from .sizes import Sizes
from .tape import Call, Layout, Op, Resident, Storage, Tape, Traced
from .values import Values

_C: Any = torch._C
_aten = torch.ops.aten

KEY_NAME = "TESTING_ONLY_GenericMode"  # The one key above autocast and autograd that PyTorch leaves to others.
KEY = _C._dispatch_key_parse(KEY_NAME)
_KEYS = _C.DispatchKeySet(KEY)
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_QUESTIONS = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"}
# These read their operands' memory themselves.
_READERS = {"_pack_padded_sequence", "_pad_packed_sequence", "ctc_loss", "_ctc_loss"}
_WITHOUT_RULE = re.compile("backward|^linalg_(?!.*norm)")
_WITHOUT_HISTORY = ("_like", "detach", "detach_")

Answers = dict[Any, Any]


class Unrecorded:
    """For work of our own."""

    __slots__ = ("_functions", "_key")

    def __enter__(self) -> None:
        self._key, self._functions = _C._ExcludeDispatchKeyGuard(_KEYS), _C.DisableTorchFunction()
        self._key.__enter__()
        self._functions.__enter__()

    def __exit__(self, *_: object) -> None:
        self._functions.__exit__(None, None, None)
        self._key.__exit__(None, None, None)


class _Kind(NamedTuple):
    written: tuple[tuple[int, str], ...]  # Each argument's position and name.
    returns_written: bool
    is_question: bool
    reads_values: bool
    has_history: bool
    is_idle: bool  # It has nothing to do with tensors, as the profiler's markers.


@cache
def _kind_of(func: Any) -> _Kind:
    schema, name = func._schema, func.overloadpacket.__name__
    written = tuple((i, arg.name) for i, arg in enumerate(schema.arguments) if arg.is_write)
    return _Kind(
        written,
        any(each.is_write for each in schema.returns),
        name in _QUESTIONS,
        name in _READERS or "sparse" in name or any(arg.name == "batch_sizes" for arg in schema.arguments),
        not name.endswith(_WITHOUT_HISTORY) and not name.startswith("new_"),
        not any("Tensor" in str(each.type) for each in (*schema.arguments, *schema.returns)),
    )


class Recording:
    def __init__(self, root: type, answers: Answers, narrow: bool = False) -> None:
        """`answers` has what earlier runs read from values. A `narrow` run takes float32 for bfloat16."""
        self.call = Call("", root, 0, None, 0)
        self.tape = Tape(calls=[self.call])
        self.sizes = Sizes()
        self.layouts = Layouts(self.sizes.environment)
        self.values = Values(self.tape)
        self.autocast: torch.dtype | bool | None = None
        self.in_model = self.body_depth = 0
        self.narrow = narrow
        self.may_read = not narrow
        self.thread = threading.get_ident()
        self.alive: dict[int, weakref.ref[Tensor]] = {}
        self._bound: dict[int, Traced] = {}  # What each Python object stands for now.
        self._residents: dict[int, Traced] = {}
        self._by_storage: dict[Any, Traced] = {}
        self._answers, self._asked = answers, Counter[Any]()
        self._outcomes: dict[Any, Any] = {}
        self.breaks = Breaks()

    def is_running(self) -> bool:
        """Patches of PyTorch's classes are seen by all threads, and by our own work."""
        return threading.get_ident() == self.thread and not _C._dispatch_tls_is_dispatch_key_excluded(KEY)

    def type_of(self, real: Tensor) -> torch.dtype:
        return torch.bfloat16 if self.narrow and real.dtype == torch.float32 else real.dtype

    def add_resident(self, resident: Resident, layout: Layout | None = None) -> Traced:
        real = resident.real
        if layout is None and real.layout is torch.strided:
            layout = self.layouts.of(real.shape, real.stride(), self.type_of(real), real.device)
        layout = layout or self.layouts.sparse(real)
        twin = resident.tied_to = self._residents.get(id(real))
        storage = twin.storage if twin else Storage(resident.role == "parameter" or resident.trains)
        if not twin and real.layout is torch.strided and _C._has_storage(real):
            sharer = self._by_storage.get(key := (real.untyped_storage(), real.storage_offset(), layout))
            if sharer and resident.role == "constant":
                resident.tied_to, storage = sharer, sharer.storage
        else:
            key = None
        known = not (real.is_meta and layout.has_gradient)
        traced = Traced(layout, storage, resident.trains, known, resident=resident)
        self._by_storage.setdefault(key, traced)
        self._residents.setdefault(id(real), traced)
        self._bound.setdefault(id(real), traced)
        self.tape.residents.append(traced)
        return traced

    def traced(self, tensor: Tensor) -> Traced:
        if (found := self._bound.get(id(tensor))) is not None:
            return found
        if isinstance(tensor, Shadow):
            raise CaptureError(STRAY)
        with Unrecorded():
            return self.add_resident(
                Resident(tensor, "constant", "constant", trains=tensor.requires_grad and tensor.is_leaf)
            )

    def resident(self, tensor: Tensor) -> Traced:
        """As it was before the step, if it was there."""
        return self._residents.get(id(tensor)) or self.traced(tensor)

    def shadow(self, traced: Traced, lent: bool = False, sparse: Tensor | None = None) -> Tensor:
        """One that is `lent` says nothing about how long Python holds the tensor."""
        shadow = Shadow(traced.layout, self) if sparse is None else sparse.detach()
        self._bound[key := id(shadow)] = traced

        def freed(_: object) -> None:
            last = self._bound.pop(key)
            if not lent or last is not traced:
                last.freed_after = len(self.tape.ops) - 1
            del self.alive[key]

        self.alive[key] = weakref.ref(shadow, freed)
        return shadow

    def rebind(self, tensor: Tensor, traced: Traced) -> None:
        self.traced(tensor).freed_after = len(self.tape.ops) - 1
        traced.freed_after = None
        self._bound[id(tensor)] = traced

    def _new_op(self, target: Any, args: Any, kwargs: dict[str, Any], inputs: list[Traced]) -> Op:
        index, grad = len(self.tape.ops), torch.is_grad_enabled()
        op = Op(target, args, kwargs, inputs, index, self.call, current_place(), grad, self.autocast)
        if not self.in_model:
            op.notes["outside_model"] = True
        return op

    def _append(self, op: Op) -> None:
        self.tape.ops.append(op)
        self.breaks.annotate(op)
        for tensor in op.inputs:
            tensor.last_use = op.index

    def mark(self, name: str, inputs: list[Traced], layouts: Iterable[Layout] = (), **notes: Any) -> Op:
        """Adds an operator of Tidemark's own. Its results cannot be computed."""
        op = self._new_op(name, (), {}, inputs)
        op.notes |= notes
        needs_grad = op.grad_enabled and any(each.needs_grad for each in inputs)
        op.outputs = [
            Traced(each, Storage(), needs_grad and each.has_gradient, not each.has_gradient, op) for each in layouts
        ]
        self._append(op)
        return op

    @contextmanager
    def aside(self) -> Iterator[list[Op]]:
        """What is recorded meanwhile is taken back, into the list."""
        count, bound, removed = len(self.tape.ops), dict(self._bound), list[Op]()
        try:
            yield removed
        finally:
            removed += self.tape.cut(count)
            self.values.forget_from(count)
            for key in bound.keys() & self._bound.keys():
                self._bound[key] = bound[key]
                bound[key].freed_after = None

    @contextmanager
    def in_body(self) -> Iterator[None]:
        """A plan cannot name the calls within a loop's body."""
        self.body_depth += 1
        try:
            yield
        finally:
            self.body_depth -= 1

    def ask(self, question: Any, compute: Callable[[], Any]) -> Any:
        """Later runs of the same example get the first one's answers."""
        self.breaks.note_read()
        place = (current_place(), question)
        self._asked[place] += 1
        key = (place, self._asked[place])
        if key not in self._answers:
            if not self.may_read:
                raise CaptureError("this run has no values")
            self._answers[key] = compute()
        return self._answers[key]

    def note_data(self) -> None:
        self.tape.assumptions[f"Sizes or counts{at(current_place())} follow the example's data."] = None

    def dispatch(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kind = _kind_of(func)
        with Unrecorded():
            if kind.is_idle:
                return func(*args, **kwargs)
            return self._record(func, kind, args, kwargs)

    def _noted(self, value: Any, inputs: list[Traced], key: list[Any]) -> Any:
        """An argument as the tape has it. `key` gets all that its results' layouts may depend on."""
        if isinstance(value, Tensor):
            inputs.append(traced := self.traced(value))
            key.append(traced.layout)
            return traced
        if isinstance(value, list | tuple):
            key.append(len(value))
            return [self._noted(item, inputs, key) for item in value]
        key.append(value.node._expr if isinstance(value, _SYMBOLIC) else (type(value), value))
        return value

    def _record(self, func: Any, kind: _Kind, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs: list[Traced] = []
        key: list[Any] = [func, self.autocast, *kwargs]
        positional = [self._noted(each, inputs, key) for each in args]
        op = self._new_op(func, positional, {k: self._noted(v, inputs, key) for k, v in kwargs.items()}, inputs)
        if kind.is_question:
            answer = self.ask(func, lambda: self.values.result_of(op))
            if type(answer) is int:
                self.note_data()
            return answer
        if (found := self._outcomes.get(call := tuple(key))) is None:
            found, lasts = self._infer(op, kind)
            if lasts:
                self._outcomes[call] = found
        outcome, derivative = found
        written = [args[i] if i < len(args) else kwargs.get(name) for i, name in kind.written]
        return self._finish(
            op, kind, outcome, derivative, [t for t in tree_leaves(written) if t is not None] if written else []
        )

    def _infer(self, op: Op, kind: _Kind) -> tuple[Any, bool]:
        """The results and what autograd does with them, and whether they hold for any values."""
        layouts, func, arguments = self.layouts, op.target, (op.args, op.kwargs)
        is_sparse = any(each.layout.is_sparse for each in op.inputs)
        for concrete in () if kind.reads_values or is_sparse else (False, True):
            try:
                result, given = layouts.run(func, op.args, op.kwargs, concrete)
            except Exception:  # No rule for symbolic sizes, or none at all. A real fault shows below.
                continue
            if depends_on_data(result):
                self.note_data()
                return (layouts.counted(result, self._example(op), op.inputs), None), False
            outcome = layouts.matched(result, arguments, op.inputs) if concrete else layouts.described(result, given)
            has_no_rule = func.namespace != "aten" or _WITHOUT_RULE.search(func.__name__)
            return (outcome, note_derivative(op, layouts, None, concrete) if has_no_rule else None), True
        if func.namespace == "aten":
            self.note_data()
        outcome = layouts.matched(self._example(op), arguments, op.inputs)
        return (outcome, note_derivative(op, layouts, self.values, True) if self.may_read else None), False

    def _example(self, op: Op) -> Any:
        def outline(real: Tensor) -> Tensor:
            if real.layout is not torch.strided:
                return real
            return self.layouts.fresh(self.layouts.dense(real.shape, real.dtype, real.device, real))

        def narrowed(fake: Tensor) -> Tensor:
            return fake.bfloat16() if self.narrow and fake.dtype == torch.float32 else fake

        example = self.ask(op.target, lambda: tree_map_only(Tensor, outline, self.values.result_of(op)))
        return tree_map_only(Tensor, narrowed, example)

    def _finish(self, op: Op, kind: _Kind, outcome: Any, derivative: Any, written: list[Tensor]) -> Any:
        inputs = op.inputs
        needs_grad = op.grad_enabled and kind.has_history and any(each.needs_grad for each in inputs)
        of_weights = any(each.storage.of_weights for each in inputs)
        known = all(each.known for each in inputs)

        def made(each: Made) -> Tensor:
            layout = each.layout
            storage = inputs[each.shares].storage if each.shares >= 0 else Storage(of_weights)
            traced = Traced(layout, storage, needs_grad and layout.has_gradient, known or not layout.has_gradient, op)
            op.outputs.append(traced)
            if not kind.returns_written:
                return self.shadow(traced, sparse=each.sparse)
            return self._changed(written[len(op.outputs) - 1], traced, op)

        self._append(op)
        for tensor in written:
            storage = self.traced(tensor).storage
            storage.writers.append(op)
            storage.of_weights |= of_weights
        result = made(outcome) if type(outcome) is Made else tree_map_only(Made, made, outcome)
        if not op.outputs and not written:
            self.tape.ops.pop()  # It only tells something about its operands.
        elif derivative:
            derivative(op)
        return result

    def _changed(self, tensor: Tensor, now: Traced, op: Op) -> Tensor:
        before = self.traced(tensor)
        now.storage = before.storage
        if before.needs_grad and not op.grad_enabled and now.layout is before.layout:
            now.freed_after = op.index  # It keeps its history.
            return tensor
        self.rebind(tensor, now)
        if now.layout is not before.layout and isinstance(tensor, Shadow):
            with _C._DisableTorchDispatch():
                tensor.data = Shadow(now.layout, self)
        return tensor
