"""Dropped kernels: what backward saves of their outputs is a recipe for making them again."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage

from ._ambient import RandomState, default_generator
from ._errors import PlanError
from ._kernels import Args, Kwargs, Operator, tensors_in
from ._saving import Held, Pack, Saved, is_plain, was_freed

aten = torch.ops.aten

# Factories that take only a shape from their first argument, and the in-place kernel that fills their result.
_FILLS: dict[str, Any] = {
    **dict.fromkeys(("empty_like", "new_empty", "new_empty_strided")),
    **dict.fromkeys(("zeros_like", "new_zeros", "ones_like", "new_ones", "full_like", "new_full"), aten.fill_.Scalar),
    "rand_like": aten.uniform_.default,
    "randn_like": aten.normal_.default,
}
_UNINITIALIZED = {"empty", "empty_strided", "empty_permuted", "empty_like", "new_empty", "new_empty_strided"}


class _Geometry(NamedTuple):
    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: Any
    dtype: torch.dtype

    @classmethod
    def of(cls, tensor: Tensor) -> "_Geometry":
        return cls(tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype)

    def over(self, base: Tensor) -> Tensor:
        if base.dtype == self.dtype:
            return base.as_strided(self.size, self.stride, self.offset)
        return base.new_empty(0, dtype=self.dtype).set_(base.untyped_storage(), self.offset, self.size, self.stride)


class _Output:
    """One storage that a dropped kernel made. Its views own it, so it is freed with the last of them."""

    __slots__ = ("__weakref__", "defined", "geometry", "index", "recipe", "tensor", "views", "writes")

    def __init__(self, recipe: "_Recipe", index: int, original: Tensor, defined: bool) -> None:
        self.recipe: _Recipe | None = recipe  # None once `tensor` is there.
        self.tensor: Tensor | None = None
        self.index = index
        self.geometry = _Geometry.of(original)
        self.defined = defined  # False while it is uninitialized memory, which a kernel unseen by us may fill.
        self.writes = 0
        self.views: list[weakref.ref[_View]] = []


class _View:
    __slots__ = ("__weakref__", "geometry", "output")

    def __init__(self, output: _Output, tensor: Tensor) -> None:
        self.output, self.geometry = output, _Geometry.of(tensor)
        output.views.append(weakref.ref(self))

    def get(self) -> Tensor:
        if self.output.recipe is not None:
            _run_with_inputs(self.output.recipe)
        assert self.output.tensor is not None
        return self.geometry.over(self.output.tensor)


class _Own(NamedTuple):
    """An in-place kernel's argument that is an output of its own recipe."""

    output: int
    geometry: _Geometry


class _Call(NamedTuple):
    func: Any
    args: Args
    kwargs: Kwargs
    random: RandomState | None


def _substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    return [replace(item) for item in value] if type(value) is list else replace(value)


class _Recipe:
    """A kernel, and the in-place kernels that changed its outputs."""

    __slots__ = ("__weakref__", "calls", "feeds_another", "grad_enabled", "inputs", "outputs", "weights")

    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self.inputs: list[_View] = []
        self.outputs: list[weakref.ref[_Output]] = []
        self.weights: list[Tensor] = []  # In distributed runs: those that it needs, through its inputs too.
        self.feeds_another = False
        self.grad_enabled = torch.is_grad_enabled()  # Some kernels make what backward needs only if it is set.

    def missing_inputs(self) -> Iterator["_Recipe"]:
        return (view.output.recipe for view in self.inputs if view.output.recipe is not None)

    def run(self) -> None:
        made: list[Tensor] = []

        def real(value: Any) -> Any:
            if type(value) is _Own:
                return value.geometry.over(made[value.output])
            if type(value) is Held and was_freed(value.tensor):
                raise PlanError("a dropped kernel needs a weight that has been freed; use a plan of whole modules")
            return value.get() if type(value) in (Held, _View) else value

        with torch.set_grad_enabled(self.grad_enabled), torch._C._DisableAutocast():
            for func, args, kwargs, random in self.calls:
                with random.replayed() if random else nullcontext():
                    result = func(
                        *(_substitute(arg, real) for arg in args),
                        **{name: _substitute(arg, real) for name, arg in kwargs.items()},
                    )
                made = made or tensors_in(result)
        for reference in self.outputs:
            output = reference()
            if output is not None and output.recipe is self:
                if _Geometry.of(made[output.index]) != output.geometry:
                    raise PlanError(f"the dropped kernel {self.calls[0].func} gave another layout when run again")
                output.tensor, output.recipe = made[output.index], None
        self.calls.clear()
        self.inputs.clear()


def _is_weight(tensor: Tensor) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return isinstance(base, torch.nn.Parameter) or (base.is_leaf and base.requires_grad)


def _run_with_inputs(recipe: _Recipe) -> None:
    """Depth first, without recursion: a chain of dropped kernels can be as long as the model."""
    waiting = [(recipe, recipe.missing_inputs())]
    while waiting:
        missing = next(waiting[-1][1], None)
        if missing is None:
            waiting.pop()[0].run()
        else:
            waiting.append((missing, missing.missing_inputs()))


def _random_state(operator: Operator, args: Args, kwargs: Kwargs) -> RandomState | None:
    if not operator.draws(args, kwargs):
        return None
    tensors = tensors_in(args)
    device = kwargs.get("device") or (tensors[0].device if tensors else torch.device("cpu"))
    return RandomState([operator.argument("generator", args, kwargs) or default_generator(device)])


class Drops:
    """The dropped storages of one forward pass. It is shown every kernel that writes, and those to drop."""

    def __init__(self, otherwise: Pack) -> None:
        self._otherwise = otherwise
        self._distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._outputs: weakref.WeakKeyDictionary[UntypedStorage, _Output] = weakref.WeakKeyDictionary()
        self._readers: weakref.WeakKeyDictionary[UntypedStorage, list[weakref.ref[_Recipe]]]
        self._readers = weakref.WeakKeyDictionary()

    def pack(self, tensor: Tensor) -> Saved:
        output = self._output_under(tensor)
        return _View(output, tensor) if output and output.defined else self._otherwise(tensor)

    def close(self) -> None:
        self._outputs.clear()
        self._readers.clear()

    def run_dropped(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        random = _random_state(operator, args, kwargs)
        result = func(*args, **kwargs)
        outputs = tensors_in(result)
        if not outputs or not all(map(is_plain, outputs)):
            return result
        recipe = _Recipe()
        if operator.name in _FILLS:
            recipe.calls = _factory_calls(operator, args, kwargs, result, random)
        else:
            if operator.family == "batch_norm" and operator.argument("training", args, kwargs):
                args = (*args[:3], None, None, *args[5:])  # Leaves the running statistics alone.
            self._record(recipe, _Call(func, args, kwargs, random))
        taken = {id(tensor.untyped_storage()) for tensor in tensors_in(args) if is_plain(tensor)}
        for index, tensor in enumerate(outputs):
            storage = tensor.untyped_storage()
            if storage.nbytes() and id(storage) not in taken:
                self._outputs[storage] = output = _Output(recipe, index, tensor, operator.name not in _UNINITIALIZED)
                recipe.outputs.append(weakref.ref(output))
        return result

    def before_write(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> None:
        """Adds an in-place kernel to its target's recipe. Where that would be wrong, memory is spent instead."""
        targets = [tensor for name in operator.written for tensor in tensors_in(operator.argument(name, args, kwargs))]
        simple = len(targets) == 1 and operator.family is None and torch.Tag.inplace_view not in func.tags
        for target in targets:
            if target.layout is not torch.strided:
                continue
            storage = target.untyped_storage()
            for reference in self._readers.pop(storage, ()):
                if (reader := reference()) and reader.calls:
                    _run_with_inputs(reader)
            output = self._outputs.get(storage)
            if output is None:
                continue
            recipe = output.recipe
            old_value_wanted = any(view() for view in output.views)
            if recipe and simple and not old_value_wanted and not recipe.feeds_another and self._output_under(target):
                self._record(recipe, _Call(func, args, kwargs, _random_state(operator, args, kwargs)))
                output.writes += 1
                output.defined = True
                continue
            if recipe and old_value_wanted:
                _run_with_inputs(recipe)
            del self._outputs[storage]

    def _output_under(self, tensor: Tensor) -> _Output | None:
        output = self._outputs.get(tensor.untyped_storage()) if is_plain(tensor) else None
        # FSDP frees a layer's weights after its call, and has them again only during that layer's backward pass.
        if output and output.recipe and any(map(was_freed, output.recipe.weights)):
            return None
        # A higher version means that something wrote to it without going through the dispatcher.
        return output if output and tensor._version <= output.writes else None

    def _record(self, recipe: _Recipe, call: _Call) -> None:
        def stand_in(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            output = self._output_under(value)
            if output and output.recipe is recipe:
                return _Own(output.index, _Geometry.of(value))
            if output and output.defined:
                if output.recipe:
                    output.recipe.feeds_another = True
                    recipe.weights = list({id(w): w for w in recipe.weights + output.recipe.weights}.values())
                recipe.inputs.append(_View(output, value))
                return recipe.inputs[-1]
            if is_plain(value):
                self._readers.setdefault(value.untyped_storage(), []).append(weakref.ref(recipe))
            held = Held(value)
            if self._distributed and _is_weight(value):
                recipe.weights.append(held.tensor)
            return held

        args = tuple(_substitute(arg, stand_in) for arg in call.args)
        kwargs = {name: _substitute(arg, stand_in) for name, arg in call.kwargs.items()}
        recipe.calls.append(_Call(call.func, args, kwargs, call.random))


def _factory_calls(
    operator: Operator, args: Args, kwargs: Kwargs, result: Tensor, random: RandomState | None
) -> list[_Call]:
    """Makes the result of `zeros_like` and its kin without their template."""
    options = {"dtype": result.dtype, "device": result.device}
    calls = [_Call(aten.empty_strided.default, (result.shape, result.stride()), options, None)]
    target, fill = _Own(0, _Geometry.of(result)), _FILLS[operator.name]
    if operator.seeded:
        calls.append(_Call(fill, (target,), {"generator": kwargs.get("generator")}, random))
    elif fill:
        value = operator.argument("fill_value", args, kwargs) if "full" in operator.name else "ones" in operator.name
        calls.append(_Call(fill, (target, value), {}, None))
    return calls
