"""What one forward pass knows about the storages that its recipes make or read."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from ._kernels import Args, Kwargs
from ._recipes import Cell, Content, Recipe
from ._saving import Freed
from ._sources import Checked, Gathered, Snapshot, Source, Survivor
from ._tensors import Unobserved, is_sealed, is_weight, seal, unseal, whole


class Entry:
    """One storage, as long as its content stays the same."""

    __slots__ = ("__weakref__", "_guard", "content", "dropped", "is_cast", "obstacle", "saves", "sealed", "storage")

    def __init__(self, storage: weakref.ref[UntypedStorage]) -> None:
        self.storage = storage
        self.content = Content()
        self.sealed = False
        self.dropped: Recipe | None = None
        self.saves: list[weakref.ref[Freed]] = []
        self.is_cast = False  # Of a weight. Autocast's cache keeps it past the forward pass, and never changes it.
        self.obstacle: tuple[object, str] | None = None  # Which part of the plan should have freed it, and why not.
        self._guard: weakref.ref[Snapshot | Checked] | None = None

    @property
    def guard(self) -> Snapshot | Checked | None:
        return self._guard() if self._guard else None

    @guard.setter
    def guard(self, guard: Snapshot | Checked) -> None:
        self._guard = weakref.ref(guard)

    def live_saves(self) -> list[Freed]:
        return [save for reference in self.saves if (save := reference()) and save.source]

    def hold_saves(self) -> None:
        storage = self.storage()
        for save in self.live_saves():
            save.follow_original(storage)
            if storage is not None and save.source:
                save.hold(storage)


class Ledger:
    def __init__(self, unit_of: Callable[[UntypedStorage], Any] | None) -> None:
        """`unit_of` is for models with sharded weights. It finds a weight's FSDP unit."""
        self.time = 0  # In kernels.
        self.wrapped_weights: weakref.WeakSet[UntypedStorage] = weakref.WeakSet()  # Kernels see no parameter there.
        self._unit_of = unit_of
        self._rewritten: list[tuple[Entry, Entry]] = []
        self._entries: dict[int, Entry] = {}

    def find(self, tensor: Tensor) -> Entry | None:
        return self._entries.get(id(tensor.untyped_storage())) if torch._C._has_storage(tensor) else None

    def enter(self, tensor: Tensor) -> Entry:
        """For a new storage, or new content in a known one."""
        storage = tensor.untyped_storage()
        key = id(storage)
        old = self._entries.get(key)
        entry = self._entries[key] = Entry(old.storage if old else weakref.ref(storage, lambda _: self._freed(key)))
        return entry

    def entry(self, tensor: Tensor) -> Entry:
        return self.find(tensor) or self.enter(tensor)

    def _freed(self, key: int) -> None:
        entry = self._entries.pop(key, None)
        if entry:
            entry.content.freed_at = self.time
            if entry.saves:
                entry.hold_saves()

    def replace(self, entry: Entry, tensor: Tensor) -> Entry:
        """Its content is no longer what any recipe makes."""
        entry.content.freed_at = self.time
        entry.hold_saves()
        return self.enter(tensor)

    def rewrite(self, tensor: Tensor) -> tuple[Content, Content]:
        """For a write that recipes repeat. `move_saves` must follow once they have it."""
        old, new = self.entry(tensor), self.enter(tensor)
        new.sealed, new.dropped = seal(tensor), old.dropped
        self._rewritten.append((old, new))
        return old.content, new.content

    def move_saves(self) -> None:
        """Autograd gets a saved tensor as the last write left it, as for the gates of a recurrent cell."""
        while self._rewritten:
            old, new = self._rewritten.pop()
            for save in old.live_saves():
                if type(save.source) is Cell and new.content in save.source.recipe.made:
                    save.source = save.source.recipe.cell(new.content)
                    new.saves.append(weakref.ref(save))
                elif (storage := new.storage()) is not None:
                    save.hold(storage)

    def shielded(
        self, func: Any, args: Args, kwargs: Kwargs, known: list[tuple[Tensor, Entry]], written: list[Tensor]
    ) -> Any:
        """Runs a kernel. Recipes keep the old content of what it writes, and what it reads stays sealed."""
        targets = {self.find(tensor) for tensor in written}
        read = [(tensor, entry, entry.guard) for tensor, entry in known if entry not in targets]
        for entry in targets:
            if entry and (guard := entry.guard):
                with Unobserved():
                    guard.before_write()
        for _, _, guard in read:
            if type(guard) is Snapshot:
                guard.lift()
        try:
            return func(*args, **kwargs)
        finally:
            with Unobserved():
                for tensor, entry, guard in read:
                    if type(guard) is Snapshot:
                        guard.renew(tensor)
                    elif self.was_touched(entry, tensor):
                        seal(tensor)

    @staticmethod
    def was_touched(entry: Entry, tensor: Tensor) -> bool:
        """Whether code that the dispatcher does not see, such as a Triton kernel or NumPy, may have written to it."""
        return entry.sealed and not is_sealed(tensor)

    def source(self, entry: Entry, tensor: Tensor, for_foreign_operator: bool = False) -> Source:
        """From where a recipe gets a tensor that it does not make."""
        if entry.dropped:
            entry.dropped.feeds_another = True
            return entry.dropped.cell(entry.content)
        guard = entry.guard
        if guard is None:
            guard = entry.guard = self._guard_for(entry, tensor, for_foreign_operator)
        return guard

    def _guard_for(self, entry: Entry, tensor: Tensor, for_foreign_operator: bool) -> Snapshot | Checked:
        storage = tensor.untyped_storage()
        if not entry.sealed:
            if is_weight(tensor) or storage in self.wrapped_weights:
                if self._unit_of:
                    return Gathered(storage, self._unit_of(storage))
                # Where weights share one buffer, a write to any of them would copy them all.
                if storage.nbytes() > (tensor if tensor._base is None else tensor._base).nbytes:
                    return Checked(storage)
            # Extensions ask for a writable address whenever they read their packed weights.
            if (for_foreign_operator and not tensor.is_floating_point()) or not seal(tensor):
                return Checked(storage)
        entry.sealed = True
        return Snapshot.of(tensor)

    def close(self) -> list[weakref.ref[Survivor]]:
        entries, self._entries, survivors = self._entries, {}, []
        for entry in entries.values():
            storage, guard = entry.storage(), entry.guard
            for save in entry.live_saves():
                save.follow_original(storage)
            saves = [] if entry.is_cast else entry.live_saves()
            if storage is None:
                continue
            if self.was_touched(entry, whole(storage)):
                entry.hold_saves()
            elif saves:
                survivor = Survivor(storage)
                survivors.append(weakref.ref(survivor))
                for save in saves:
                    save.survivor = survivor
            elif entry.sealed and type(guard) is not Snapshot:
                unseal(storage)
            if type(guard) is Snapshot:
                guard.watched = False
        return survivors
