"""The bridge between PyTorch and Tidemark: capture a model's graph, then apply, verify and measure a plan."""

import importlib
from typing import TYPE_CHECKING, Any

from ._apply import Applied, apply, undo
from ._autoplan import Outcome, PlannedStep
from ._calibrate import calibrate
from ._capture import capture
from ._errors import CaptureError, PlanError, PlanWarning
from ._measure import Measurement, measure
from ._verify import Report, verify

if TYPE_CHECKING:
    from ._lightning import LightningCallback as LightningCallback
    from ._trainer import TrainerCallback as TrainerCallback

__all__ = [
    "Applied",
    "CaptureError",
    "Measurement",
    "Outcome",
    "PlanError",
    "PlanWarning",
    "PlannedStep",
    "Report",
    "apply",
    "calibrate",
    "capture",
    "measure",
    "undo",
    "verify",
]

_CALLBACKS = {"LightningCallback": "._lightning", "TrainerCallback": "._trainer"}


def __getattr__(name: str) -> Any:
    """A callback needs its framework, which the rest does without."""
    if name not in _CALLBACKS:
        raise AttributeError(f"module 'tidemark' has no attribute '{name}'")
    return getattr(importlib.import_module(_CALLBACKS[name], __name__), name)
