"""Watches one forward pass, and writes down the kernels of its regions and the dropped ones."""

import weakref
from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils._pytree import tree_leaves

from ._ambient import AutocastState, RandomState, default_generator, read_switches
from ._dispatch import KernelMode
from ._factories import without_template
from ._kernels import Args, Awaited, Kwargs, Operator, tensors_in
from ._ledger import Entry, Ledger
from ._names import KernelNames, Named
from ._offload import Offload
from ._plan import KernelRef
from ._recipes import Call, Cell, Frame, Operand, Recipe, Scratch, substitute
from ._saving import Freed, Held, InRegion, Pack, Saved, Wrapped
from ._sources import Checked, Lent, Source
from ._tensors import Geometry, Unobserved, checksum, is_plain, is_weight, plain_parts, seal

_CAST = torch.ops.aten._to_copy.default
_UNSEEN = "code outside PyTorch's dispatcher, such as a Triton kernel or a compiled function, handles its tensors"


class Recorder(KernelMode):
    def __init__(self, names: KernelNames, ledger: Ledger, foreign: Pack | None) -> None:
        super().__init__()
        self.frames: list[Frame] = []  # Those that are running, the outermost first.
        self.freed_bytes = 0
        self.offloads: list[tuple[KernelRef, Offload]] = []  # Those that are still on the device, in order.
        self.stuck_bytes: Counter[tuple[object, str]] = Counter()  # Held against the plan, by part and cause.
        self._names, self._ledger, self._foreign = names, ledger, foreign
        self._recipes: weakref.WeakSet[Recipe] = weakref.WeakSet()
        self._switches = read_switches()
        self._met_dtensor = False

    def open_frame(self, name: object) -> Frame:
        with Unobserved():
            frame = Frame(name, self.frames[-1] if self.frames else None)
        self._recipes.add(frame)
        return frame

    def lend_inputs(self, frame: Frame, arguments: Any) -> None:
        """Gives what an outermost region holds to the user's saved-tensor hooks."""
        if self._foreign is None or frame.outer:
            return
        for tensor in tree_leaves(arguments):
            if isinstance(tensor, Tensor) and is_plain(tensor) and tensor.nbytes == tensor.untyped_storage().nbytes():
                entry = self._known(tensor) or self._ledger.enter(tensor)
                if not entry.dropped and entry.content not in frame.made and entry.content not in frame.inputs:
                    frame.inputs[entry.content] = Lent(tensor, self._foreign(tensor).get)

    def close(self) -> None:
        with Unobserved():
            survivors = self._ledger.close()
        for recipe in self._recipes:
            recipe.survivors = survivors
            recipe.close()
        self.offloads.clear()

    def pack(self, tensor: Tensor) -> Saved:
        frame = self.frames[-1] if self.frames else None
        with torch._C.DisableTorchFunction():
            saved = self._freed(tensor, frame)
            if frame is None:
                return saved or (self._foreign or Held)(tensor)
            frame.stop = len(frame.calls)
            return InRegion(frame, saved or Held(tensor))

    def _freed(self, tensor: Tensor, frame: Frame | None) -> Saved | None:
        if is_traceable_wrapper_subclass(tensor) and (frame or self._is_dropped(tensor)):
            return Wrapped(tensor, lambda part: self._freed(part, frame) or Held(part))
        entry = self._known(tensor) if is_plain(tensor) else None
        if entry is None:
            return None
        maker: Recipe | None = frame
        while isinstance(maker, Frame) and entry.content not in maker.made:
            if type(lent := maker.inputs.get(entry.content)) is Lent:
                return Freed(tensor, lent)
            maker = maker.outer
        maker = maker or entry.dropped
        if maker is None:
            self._count_if_stuck(entry, tensor)
            return None
        saved = Freed(tensor, maker.cell(entry.content))
        self.freed_bytes += 0 if entry.saves else tensor.untyped_storage().nbytes()
        entry.saves.append(weakref.ref(saved))
        return saved

    def _is_dropped(self, tensor: Any) -> bool:
        return any((entry := self._ledger.find(part)) and entry.dropped for part in plain_parts(tensor))

    def _count_if_stuck(self, entry: Entry, tensor: Tensor) -> None:
        if entry.obstacle:
            self.stuck_bytes[entry.obstacle] += tensor.untyped_storage().nbytes()
            entry.obstacle = None

    def _known(self, tensor: Tensor) -> Entry | None:
        entry = self._ledger.find(tensor)
        if entry and self._ledger.was_touched(entry, tensor):
            maker = entry.dropped or next((frame for frame in self.frames if entry.content in frame.made), None)
            entry = self._ledger.replace(entry, tensor)
            entry.obstacle = (maker.name, _UNSEEN) if maker else None
        return entry

    def meet_subclasses(self, args: Args) -> None:
        wrappers: list[Any] = [tensor for tensor in tensors_in(args) if is_traceable_wrapper_subclass(tensor)]
        for tensor in wrappers:
            self._met_dtensor |= type(tensor).__name__ == "DTensor"
            if is_weight(tensor):
                self._ledger.wrapped_weights.update(part.untyped_storage() for part in plain_parts(tensor))

    def run(self, func: Any, operator: Operator, args: Args, kwargs: Kwargs) -> Any:
        self._ledger.time += 1
        tensors = tensors_in((args, list(kwargs.values())) if kwargs else args)
        known = [(tensor, entry) for tensor in tensors if (entry := self._known(tensor))]
        named = self._names.next(operator, tensors)
        leaving = self._names.to_offload
        if not (known or named or leaving or self.frames):
            return func(*args, **kwargs)
        statistics = operator.statistics(args, kwargs)
        written = tensors_in([operator.argument(name, args, kwargs) for name in operator.written])
        updated = tensors_in([operator.argument(name, args, kwargs) for name in statistics])
        # The ranks of a DTensor run the same code, so all of them will repeat the collective.
        together = operator.redistributes and self._met_dtensor
        repeatable = (together or operator.repeatable(args, kwargs)) and all(map(is_plain, tensors))
        recipes = self._recipes_for(named, written) if repeatable else []
        if together and recipes:
            func = Awaited(func)
        random = _random_state(operator, args, kwargs, tensors) if recipes else None
        for tensor in (*written, *updated):
            if (entry := self._ledger.find(tensor)) and type(entry.dropped) is Offload:
                entry.dropped.release()
                entry.dropped = None

        result = self._ledger.shielded(func, args, kwargs, known, [*written, *updated])

        with Unobserved():
            outputs = tensors_in(result)
            if recipes and all(map(is_plain, outputs)):
                if updated:
                    args = tuple(Scratch.like(arg) if any(arg is each for each in updated) else arg for arg in args)
                if type(recipes[0]) is Recipe and not written:
                    func, args, kwargs = without_template(operator, func, args, kwargs, result)
                call = self._describe(recipes, operator, (func, args, kwargs), written, outputs)
                if leaving and type(recipes[0]) is Frame:
                    self._offload(leaving, outputs, tensors)
                self._add(recipes, call, random, outputs, named)
            else:
                self._note_unrepeatable(operator, outputs if not written else [])
                updated += written
                if leaving:
                    self._offload(leaving, outputs, tensors)
            for tensor in updated:
                if entry := self._ledger.find(tensor):
                    self._ledger.replace(entry, tensor)
        return result

    def _offload(self, ref: KernelRef, outputs: list[Tensor], read: list[Tensor]) -> None:
        if not outputs or not is_plain(tensor := outputs[0]) or not seal(tensor):
            return
        if any(is_plain(each) and each.untyped_storage() is tensor.untyped_storage() for each in read):
            return
        entry = self._ledger.entry(tensor)
        offload = Offload(ref, entry.content, tensor)
        assert offload.leaving
        entry.dropped, entry.guard, entry.sealed, entry.obstacle = offload, offload.leaving, True, None
        self._recipes.add(offload)
        self.offloads.append((ref, offload))
        self._names.took_effect(ref)

    def _recipes_for(self, named: Named | None, written: list[Tensor]) -> list[Recipe]:
        """A recipe repeats no write to a tensor that it did not make: the model's state changes once."""
        if not written:
            if named and named[1] is None and not self.frames:
                self._recipes.add(recipe := Recipe(named[0]))
                return [recipe]
            return [*self.frames]
        entries = [entry for tensor in written if (entry := self._ledger.find(tensor))]
        if len(entries) < len(written):
            return []
        dropped = entries[0].dropped
        # What another recipe has read, the new content might depend on.
        candidates: list[Recipe] = [*self.frames] or ([dropped] if dropped and not dropped.feeds_another else [])
        return [each for each in candidates if all(entry.content in each.made for entry in entries)]

    def _describe(
        self,
        recipes: list[Recipe],
        operator: Operator,
        invocation: tuple[Any, Args, Kwargs],
        written: list[Tensor],
        outputs: list[Tensor],
    ) -> Call:
        def operand(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            entry = self._ledger.entry(value)
            self._supply(recipes, entry, value, operator.foreign)
            return Operand(entry.content, Geometry.of(value))

        func, args, kwargs = invocation
        if (switches := read_switches()) != self._switches:
            self._switches = switches
        call = Call(
            func,
            substitute(args, operand),
            {name: substitute(value, operand) for name, value in kwargs.items()},
            self._ledger.time,
            self._switches,
            self._enter_outputs(recipes, operator, outputs),
            [self._ledger.rewrite(tensor) for tensor in {id(t.untyped_storage()): t for t in written}.values()],
        )
        if func is _CAST and args[0].requires_grad and args[0].is_leaf:
            self._ledger.entry(outputs[0]).is_cast = True
        return self._with_checks(call, written, outputs) if operator.foreign else call

    def _add(
        self, recipes: list[Recipe], call: Call, random: RandomState | None, outputs: list[Tensor], named: Named | None
    ) -> None:
        ref, keeper = named if named and not call.rewritten else (None, None)
        for recipe in recipes:
            if isinstance(recipe, Frame) and recipe.name is keeper:
                for at, made in call.made:
                    recipe.keep(made.content, self._ledger.source(self._ledger.entry(outputs[at]), outputs[at]))
            else:
                recipe.add(call, random)
            if ref and (recipe.name is keeper or recipe.name is ref):
                self._names.took_effect(ref)
        self._ledger.move_saves()

    def _supply(self, recipes: list[Recipe], entry: Entry, tensor: Tensor, foreign: bool) -> None:
        """Sees to it that each recipe makes the content or can get it, an inner one from the one around it."""
        content, outer = entry.content, None
        for recipe in recipes:
            source: Source | None = recipe.inputs.get(content)
            if source is None and content not in recipe.made:
                if outer is None:
                    source = self._ledger.source(entry, tensor, foreign)
                    self._count_if_stuck(entry, tensor)
                elif content in outer.made:
                    source = outer.cell(content)
                elif type(source := outer.inputs[content]) is Cell:
                    source.users += 1
                recipe.inputs[content] = source
            if isinstance(source, Checked):
                source.note(tensor)
            outer = recipe

    def _enter_outputs(
        self, recipes: list[Recipe], operator: Operator, outputs: list[Tensor]
    ) -> list[tuple[int, Operand]]:
        made = []
        for position, tensor in enumerate(outputs):
            if self._ledger.find(tensor):
                continue
            entry = self._ledger.enter(tensor)
            entry.sealed = seal(tensor)
            if entry.sealed:
                entry.dropped = recipes[0] if type(recipes[0]) is Recipe else None
                made.append((position, Operand(entry.content, Geometry.of(tensor))))
            else:
                entry.obstacle = (recipes[0].name, f"`{operator.name}` returns memory that is not PyTorch's")
        return made

    def _with_checks(self, call: Call, written: list[Tensor], outputs: list[Tensor]) -> Call:
        """Only the first result is checked, since attention kernels leave parts of their others unset."""
        results = [*written, *(outputs[at] for at, _ in call.made)]
        first = [tensor for tensor in results if tensor.is_floating_point()][:1]
        checksums = tuple((Operand(self._ledger.entry(t).content, Geometry.of(t)), checksum(t)) for t in first)
        return call._replace(autocast=AutocastState(tensor.device for tensor in results), checksums=checksums)

    def _note_unrepeatable(self, operator: Operator, outputs: list[Tensor]) -> None:
        # What any other collective gives is held by design: repeating it would take every rank.
        for tensor in outputs if self.frames and not operator.communicates else ():
            if is_plain(tensor) and not self._ledger.find(tensor):
                obstacle = f"`{operator.name}` cannot be run again with the same result"
                self._ledger.enter(tensor).obstacle = (self.frames[0].name, obstacle)


def _random_state(operator: Operator, args: Args, kwargs: Kwargs, tensors: list[Tensor]) -> RandomState | None:
    if not operator.draws(args, kwargs):
        return None
    device = kwargs.get("device") or (tensors[0].device if tensors else torch.device("cpu"))
    with Unobserved():
        if operator.foreign:
            return RandomState.of_devices([device])
        return RandomState([operator.argument("generator", args, kwargs) or default_generator(device)])
