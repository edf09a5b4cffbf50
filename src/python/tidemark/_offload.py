"""A tensor that waits for backward in the host's memory. To everything else it is a recipe, whose kernel is a copy."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from ._recipes import Content, Recipe, graph_is_kept
from ._sources import Snapshot
from ._tensors import Unobserved, whole


@cache
def _side_stream(device: torch.device) -> Any:
    backend = torch.get_device_module(device)
    return backend.Stream() if device.type == "cpu" else backend.Stream(device)


def host_buffer(size: int, device: torch.device) -> Tensor:
    """PyTorch keeps pinned buffers for the next step, and hands none out while a copy still uses it."""
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=device.type != "cpu")


class _Copy:
    """Runs on the side stream, after all that the device has been given so far."""

    def __init__(self, target: Tensor, source: Tensor, device: torch.device) -> None:
        self._backend, self._device = torch.get_device_module(device), device
        stream = _side_stream(device)
        stream.wait_stream(self._backend.current_stream(device))
        with self._backend.stream(stream):
            target.copy_(source, non_blocking=True)
        self._done = self._backend.Event()
        self._done.record(stream)

    def wait(self) -> None:
        """The device waits, and Python does not. From then on the allocator may hand out the copy's memory again."""
        self._done.wait(self._backend.current_stream(self._device))


class Offload(Recipe):
    def __init__(self, name: object, content: Content, tensor: Tensor) -> None:
        super().__init__(name)
        self._copy: _Copy | None = None
        self.made[content] = 0
        self.feeds_another = True  # So no later write is added to it.
        self._content, self._device = content, tensor.device
        self._host: Tensor | None = host_buffer(tensor.untyped_storage().nbytes(), tensor.device)
        self._copy = _Copy(self._host, whole(tensor.untyped_storage()), tensor.device)
        # It keeps the memory for the copy. Code that we cannot see gets other memory if it writes.
        self.leaving: Snapshot | None = Snapshot.of(tensor)
        self._arriving: UntypedStorage | None = None

    def _finish_copy(self) -> None:
        if self._copy:
            self._copy.wait()
        self._copy = None

    def release(self) -> None:
        """Lets go of the device's memory. It must also come before a kernel that writes there."""
        if self.leaving:
            self._finish_copy()
            self.leaving = None

    def prefetch(self) -> None:
        self.release()
        if self._host is None or self._arriving is not None or not self._cell_of(self._content):
            return
        with Unobserved():
            target = torch.empty_like(self._host, device=self._device, pin_memory=False)
            self._copy = _Copy(target, self._host, self._device)
        self._arriving = target.untyped_storage()

    def _run(self) -> None:
        self.prefetch()
        self._finish_copy()
        assert self._arriving is not None
        self._fill(self._content, self._arriving, {})
        self._arriving, self.ran = None, True
        if not self.growing and not graph_is_kept():
            self.spent, self._host = True, None

    def close(self) -> None:
        super().close()
        self.release()

    def __del__(self) -> None:
        self._finish_copy()
