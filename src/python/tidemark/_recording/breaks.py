"""Notes where torch.compile would end a graph, and where a library would then take another path."""

import builtins
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any
from unittest.mock import patch

import torch

from .places import is_machinery
from .tape import Op

_ASKS_WHETHER_TRACED = {"is_compiling", "is_dynamo_compiling", "is_torchdynamo_compiling", "is_tracing"}
_ATTENTION_OF_TRANSFORMERS = os.path.join("transformers", "integrations", "sdpa_attention.py")


class Breaks:
    def __init__(self) -> None:
        self._pending = self._skipped_check = False

    def note_read(self) -> None:
        """Code that first asks whether it is being compiled is taken not to read the value then."""
        frame: FrameType | None = sys._getframe(1)
        while frame and is_machinery(frame.f_code.co_filename):
            frame = frame.f_back
        if frame and not _ASKS_WHETHER_TRACED.isdisjoint(frame.f_code.co_names):
            self._skipped_check = True
        else:
            self._pending = True

    def annotate(self, op: Op) -> None:
        if self._pending:
            op.notes["breaks_graph"], self._pending = True, False
        # transformers leaves out a mask that is merely causal or has no padding, but never while it is compiled.
        if op.target is torch.ops.aten.scaled_dot_product_attention.default and op.place:
            is_causal = op.kwargs.get("is_causal", len(op.args) > 5 and op.args[5])
            if op.place.code.co_filename.endswith(_ATTENTION_OF_TRANSFORMERS) and (is_causal or self._skipped_check):
                op.notes["masked_when_compiled"] = True

    @contextmanager
    def watching(self, is_running: Callable[[], bool]) -> Iterator[None]:
        """The compiler traces neither printing nor logging, even of a message that would not be shown."""

        def noting(original: Any) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                self._pending |= is_running() and not is_machinery(sys._getframe(1).f_code.co_filename)
                return original(*args, **kwargs)

            return call

        def checking(original: Any) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                self._skipped_check |= is_running()
                return original(*args, **kwargs)

            return call

        names = ("debug", "info", "warning", "info_once", "warning_once")  # transformers adds the last two.
        with ExitStack() as stack:
            for owner, name in ((builtins, "print"), *((logging.Logger, name) for name in names)):
                if hasattr(owner, name):
                    stack.enter_context(patch.object(owner, name, noting(getattr(owner, name))))
            masks: Any = sys.modules.get("transformers.masking_utils")
            if hasattr(masks, "is_tracing"):
                stack.enter_context(patch.object(masks, "is_tracing", checking(masks.is_tracing)))
            yield
