"""Recorded kernels that can be run again. No code of the model runs twice, so its state cannot matter."""

import math
import weakref
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage

from ._ambient import AutocastState, RandomState, Switches, read_switches, set_switches
from ._dispatch import out_of_sight
from ._errors import PlanError
from ._kernels import Args, Kwargs, tensors_in
from ._sources import Changed, Snapshot, Source, Survivor
from ._tensors import Geometry, Unobserved, checksum, whole


class Content:
    """What one storage holds between two writes."""

    __slots__ = ("freed_at",)

    def __init__(self) -> None:
        self.freed_at: float = math.inf  # After which of its pass's kernels.


class Operand(NamedTuple):
    content: Content
    geometry: Geometry


class Scratch(NamedTuple):
    """Takes the place of running statistics, which must not be updated twice. Their type decides the kernel's."""

    size: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def like(cls, tensor: Tensor) -> "Scratch":
        return cls(tensor.shape, tensor.dtype, tensor.device)


class Call(NamedTuple):
    """One kernel, with an Operand in the place of each tensor."""

    func: Any
    args: Args
    kwargs: Kwargs
    time: int
    switches: Switches
    made: list[tuple[int, Operand]]  # With the position among its results.
    rewritten: list[tuple[Content, Content]]  # Before and after.
    # For an operator that is not ATen's, whose inside may call others and may not be a function of its arguments.
    autocast: AutocastState | None = None
    checksums: tuple[tuple[Operand, Tensor], ...] = ()


def substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    if type(value) is list or type(value) is tuple:
        return type(value)([substitute(item, replace) for item in value])
    return replace(value)


def graph_is_kept() -> bool:
    return bool(torch._C._autograd._get_current_graph_task_keep_graph())


class Cell:
    """One storage that a recipe makes again. Those who need it own it, so it is freed with the last of them."""

    __slots__ = ("__weakref__", "recipe", "storage", "users", "waiting")

    def __init__(self, recipe: "Recipe") -> None:
        self.recipe = recipe
        self.storage: UntypedStorage | None = None
        self.users = self.waiting = 0

    def get(self) -> UntypedStorage:
        if self.storage is None:
            self.recipe.run_with_inputs()
        storage = self.storage
        assert storage is not None
        # A graph that is kept would keep all that was recomputed.
        self.waiting -= 1
        if self.waiting <= 0 and not self.recipe.spent:
            self.storage = None
        return storage


class Recipe:
    """A dropped kernel, and the in-place kernels that changed its outputs."""

    def __init__(self, name: object) -> None:
        self.name = name
        self.calls: list[Call] = []
        self.inputs: dict[Content, Source] = {}
        self.made: dict[Content, int] = {}  # With the number of calls that it takes.
        self.stop = 0  # How many calls are run again.
        self.growing = True
        self.feeds_another = False
        self.ran = self.spent = False
        self.survivors: list[weakref.ref[Survivor]] = []  # Of its whole pass.
        self._cells: dict[Content, weakref.ref[Cell]] = {}
        self._random: dict[int, RandomState] = {}  # Before each call that does not go on from the previous draw.
        self._random_after: dict[torch.Generator, Tensor] = {}

    def add(self, call: Call, before: RandomState | None) -> None:
        if before:
            self._note_random(before)
        self.calls.append(call)
        for _, operand in call.made:
            self.made[operand.content] = len(self.calls)
        for _, content in call.rewritten:
            self.made[content] = len(self.calls)

    def _note_random(self, before: RandomState) -> None:
        for generator, state in before.states.items():
            expected = self._random_after.get(generator)
            if expected is None or not torch.equal(expected, state):
                self._random.setdefault(len(self.calls), RandomState([])).states[generator] = state

    def cell(self, content: Content) -> Cell:
        """For one more user."""
        cell = self._cell_of(content)
        if cell is None:
            cell = Cell(self)
            self._cells[content] = weakref.ref(cell)
        cell.users += 1
        self.stop = max(self.stop, self.made[content])
        return cell

    def _cell_of(self, content: Content) -> Cell | None:
        reference = self._cells.get(content)
        return reference() if reference else None

    def close(self) -> None:
        self.growing = False
        self._random_after.clear()

    def _missing(self) -> Iterator["Recipe"]:
        return (each.recipe for each in self.inputs.values() if type(each) is Cell and each.storage is None)

    def run_with_inputs(self) -> None:
        """Depth first, without recursion: a chain of dropped kernels can be as long as the model."""
        self.survivors[:] = [each for each in self.survivors if (survivor := each()) and not survivor.settle()]
        waiting = [(self, self._missing())]
        while waiting:
            missing = next(waiting[-1][1], None)
            if missing is None:
                waiting.pop()[0]._run()
            else:
                waiting.append((missing, missing._missing()))

    def _run(self) -> None:
        try:
            values = self._starting_values()
            calls, random = self.calls[: self.stop], self._random
            if not self.growing and not graph_is_kept():
                self._spend(values)
            with Snapshot.lifted(values.values()):
                self._replay(calls, random, values)
        except Changed as reason:
            raise PlanError(f"{self.name} cannot be recomputed: {reason}") from None
        self.ran = True

    def _starting_values(self) -> dict[Content, UntypedStorage]:
        return {content: source.get() for content, source in self.inputs.items()}

    def _spend(self, values: dict[Content, UntypedStorage]) -> None:
        """It is about to run for the last time."""
        self.spent = True
        self.inputs, self.calls, self._random = {}, [], {}

    def _frees(self, calls: list[Call]) -> dict[int, list[Content]]:
        """What to let go of before each call."""
        return {}

    def _replay(self, calls: list[Call], random: dict[int, RandomState], values: dict[Content, UntypedStorage]) -> None:
        frees = self._frees(calls)
        switches = usual = read_switches()
        with ExitStack() as stack:
            for guard in (out_of_sight(), torch._C._DisableAutocast(), torch._C.DisableTorchFunction()):
                stack.enter_context(guard)
            stack.callback(RandomState(each for state in random.values() for each in state.states).restore)
            stack.callback(lambda: set_switches(switches, usual))
            for position, call in enumerate(calls):
                for content in frees.get(position, ()):
                    values.pop(content, None)
                if position in random:
                    random[position].restore()
                if call.switches != switches:
                    set_switches(switches, call.switches)
                    switches = call.switches
                self._repeat(call, values)

    def _repeat(self, call: Call, values: dict[Content, UntypedStorage]) -> None:
        with Unobserved():
            for before, _ in call.rewritten:
                if self._cell_of(before) or not self.made[before]:  # Still wanted, or kept.
                    values[before] = whole(values[before]).clone().untyped_storage()

            def real(value: Any) -> Any:
                if type(value) is Scratch:
                    return torch.zeros(value.size, dtype=value.dtype, device=value.device)
                return value.geometry.over(values[value.content]) if type(value) is Operand else value

            args = substitute(call.args, real)
            kwargs = {name: substitute(value, real) for name, value in call.kwargs.items()}
        with call.autocast.restored() if call.autocast else nullcontext():
            results = tensors_in(call.func(*args, **kwargs))
        for position, (content, geometry) in call.made:
            if Geometry.of(results[position]) != geometry:
                raise Changed(f"`{call.func}` gave another layout when run again")
            self._fill(content, results[position].untyped_storage(), values)
        for before, after in call.rewritten:
            self._fill(after, values.pop(before), values)
        for operand, expected in call.checksums:
            with Unobserved():
                if not torch.equal(checksum(real(operand)), expected):
                    raise Changed(f"`{call.func}` gave another result when run again")

    def _fill(self, content: Content, storage: UntypedStorage, values: dict[Content, UntypedStorage]) -> None:
        values[content] = storage
        cell = self._cell_of(content)
        if cell and cell.storage is None:
            cell.storage, cell.waiting = storage, cell.users


class Frame(Recipe):
    """One region in one forward pass. It holds what `torch.utils.checkpoint` would, and for as long."""

    def __init__(self, name: object, outer: "Frame | None") -> None:
        super().__init__(name)
        self.outer = outer
        self.kept: dict[Content, Source] = {}
        self._held: list[UntypedStorage] = []
        self._random[0] = RandomState([torch.default_generator])
        self._random_after = dict(self._random[0].states)
        if outer:
            outer.stop = len(outer.calls)

    def add(self, call: Call, before: RandomState | None) -> None:
        super().add(call, before)
        if before:
            self._random_after |= RandomState(before.states).states

    def keep(self, content: Content, source: Source) -> None:
        self.kept[content], self.made[content] = source, 0

    def needed(self) -> None:
        """Backward has reached one of its nodes."""
        if not self.ran:
            self.run_with_inputs()

    def _missing(self) -> Iterator[Recipe]:
        if self.outer and not self.outer.ran:
            yield self.outer
        yield from super()._missing()

    def _starting_values(self) -> dict[Content, UntypedStorage]:
        values = super()._starting_values()
        for content, source in self.kept.items():
            self._fill(content, source.get(), values)
        return values

    def _spend(self, values: dict[Content, UntypedStorage]) -> None:
        self._held = [] if self.outer else [values[content] for content in self.inputs]
        self.spent, self.inputs, self.calls, self.kept = True, {}, [], {}

    def _frees(self, calls: list[Call]) -> dict[int, list[Content]]:
        """Each storage lasts as long as it did in the first run."""
        times, frees = [call.time for call in calls], defaultdict(list)
        for content in self.made:
            frees[bisect_right(times, content.freed_at)].append(content)
        return frees
