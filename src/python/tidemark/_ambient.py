"""What a computation reads besides its arguments: recorded in the forward pass, and put back to repeat it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.amp.autocast_mode import is_autocast_available
from torch.nn.modules.batchnorm import _NormBase

from ._errors import PlanError
from ._saving import version_of

# A buffer that seems constant is still copied during the call, or held until backward, if that costs this little.
_ALWAYS_COPIED_BYTES = 1 << 20
_ALWAYS_HELD_BYTES = 1 << 10


def default_generator(device: torch.device) -> torch.Generator:
    if device.type in ("cpu", "meta"):
        return torch.default_generator
    backend = torch.get_device_module(device)
    generator: torch.Generator
    if device.type == "mps":
        generator = backend._get_default_mps_generator()
    else:
        generator = backend.default_generators[backend.current_device() if device.index is None else device.index]
    return generator


class RandomState:
    def __init__(self, generators: Iterable[torch.Generator]) -> None:
        self.states = [(generator, generator.get_state()) for generator in generators]

    @classmethod
    def of_devices(cls, devices: Iterable[torch.device]) -> "RandomState":
        return cls(dict.fromkeys([torch.default_generator, *map(default_generator, devices)]))

    def restore(self) -> None:
        for generator, state in self.states:
            generator.set_state(state)

    def digest(self) -> list[bytes]:
        """For comparison, without holding tensors."""
        with torch._C._DisableTorchDispatch():
            return [bytes(state.tolist()) for _, state in self.states]

    @contextmanager
    def replayed(self) -> Iterator[None]:
        now = RandomState(generator for generator, _ in self.states)
        self.restore()
        try:
            yield
        finally:
            now.restore()


class AutocastState:
    def __init__(self, devices: Iterable[torch.device]) -> None:
        kinds = [kind for kind in {"cpu", *(device.type for device in devices)} if is_autocast_available(kind)]
        self.settings = [(kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)) for kind in kinds]
        self.cached = torch.is_autocast_cache_enabled()

    @contextmanager
    def replayed(self) -> Iterator[None]:
        with ExitStack() as stack:
            for kind, dtype, enabled in self.settings:
                stack.enter_context(torch.autocast(kind, dtype, enabled, self.cached))
            yield


def _copy(buffer: Tensor) -> Tensor:
    # Hidden from dispatch modes, or it would count as one of the model's kernels.
    with torch.utils._python_dispatch._disable_current_modes():
        return buffer.detach().clone()


# Buffers that a first call was seen to leave alone: the module's position, the buffer's name, and the mode.
Constants = set[tuple[int, str, bool]]


class ModuleState:
    """The buffers and plain attributes of a module and its descendants, as one call found them.

    A second run works on copies, so it computes the same and updates nothing twice.
    """

    def __init__(self, root: nn.Module, constants: Constants) -> None:
        self.attributes: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self.buffers: list[tuple[nn.Module, str, Tensor, bool]] = []  # With whether a second run needs a copy.
        self._watched: list[tuple[tuple[int, str, bool], int, Tensor, int]] = []
        for position, module in enumerate(root.modules()):
            if type(module).__module__.startswith("torch.distributed"):
                continue  # Wrappers track the phase of the step in their attributes.
            fields = vars(module)
            self.attributes.append((fields, {k: v for k, v in fields.items() if type(v) in (bool, int, float)}))
            for name, buffer in module._buffers.items():
                if buffer is None:
                    continue
                if isinstance(module, _NormBase) and name in ("running_mean", "running_var", "num_batches_tracked"):
                    # In training they do not affect the result, and otherwise they do not change.
                    self.buffers.append((module, name, buffer, module.training))
                    continue
                key = (position, name, module.training)
                if buffer.nbytes > _ALWAYS_HELD_BYTES:
                    self._watched.append((key, len(self.buffers), buffer, version_of(buffer)))
                copied = buffer.nbytes <= _ALWAYS_COPIED_BYTES or key not in constants
                self.buffers.append((module, name, _copy(buffer) if copied else buffer, copied))

    def after_call(self, constants: Constants) -> None:
        """Lets go of the copies of buffers that the call did not change."""
        for key, index, buffer, version in self._watched:
            module, name, before, copied = self.buffers[index]
            # Writes through `.data` leave the version alone, but comparing values waits for the device: once will do.
            if version_of(buffer) == version and (key in constants or torch.equal(before, buffer)):
                constants.add(key)
                self.buffers[index] = (module, name, buffer, False)
            elif not copied:
                constants.discard(key)
                raise PlanError(f"it changes its buffer `{name}` in some calls only")
        self._watched.clear()

    @contextmanager
    def replayed(self) -> Iterator[None]:
        attributes = [(fields, {key: fields[key] for key in then if key in fields}) for fields, then in self.attributes]
        buffers = [(module, name, module._buffers[name]) for module, name, _, _ in self.buffers]
        try:
            for fields, then in self.attributes:
                fields.update(then)
            for module, name, buffer, needs_copy in self.buffers:
                module._buffers[name] = _copy(buffer) if needs_copy else buffer
            yield
        finally:
            for fields, now in attributes:
                fields.update(now)
            for module, name, current in buffers:
                module._buffers[name] = current
