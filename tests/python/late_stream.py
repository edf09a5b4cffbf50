"""A side stream for the CPU that runs each copy as late as it may: only when something waits for it."""

import ctypes
import weakref
from contextlib import contextmanager

import torch
from tidemark import _offload
from tidemark._tensors import address_of

GARBAGE = 0xFF  # In every floating type, NaN.


class LateStream:
    def __init__(self):
        self.queue, self.done, self.bytes = [], 0, 0
        self.ordered = False

    def wait_stream(self, _):
        self.ordered = True

    def add(self, target, source):
        """It knows only addresses, as a device does, so it keeps no memory from being freed or changed."""
        # Without waiting for the kernels before it, a copy would find its source not yet written.
        ordered, self.ordered = self.ordered, False
        ctypes.memset(address_of(target), GARBAGE, target.nbytes)
        self.bytes += target.nbytes
        self.queue.append((address_of(target), address_of(source), target.nbytes if ordered else 0))

    def run_until(self, count):
        for target, source, size in self.queue[self.done : count]:
            ctypes.memmove(target, source, size)
        self.done = max(self.done, count)


class Event:
    def record(self, stream):
        self.stream, self.count = stream, len(stream.queue)

    def wait(self, _):
        self.stream.run_until(self.count)


class HostMemory:
    """Out of the profiler's sight, as pinned memory is out of the device's. Like that, it is never given back."""

    def __init__(self):
        self.buffers, self.in_use = [], weakref.WeakSet()

    def __call__(self, size, _):
        self.buffers.append(bytearray(size + 1))
        self.in_use.add(tensor := torch.frombuffer(self.buffers[-1], dtype=torch.uint8)[:size])
        return tensor


def install(monkeypatch):
    stream, host = LateStream(), HostMemory()

    @contextmanager
    def on_stream(chosen):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "copy_", lambda target, source, non_blocking: chosen.add(target, source))
            yield

    monkeypatch.setattr(torch.cpu, "stream", on_stream)
    monkeypatch.setattr(torch.cpu, "Event", Event)
    monkeypatch.setattr(_offload, "_side_stream", lambda _: stream)
    monkeypatch.setattr(_offload, "host_buffer", host)
    return stream, host
