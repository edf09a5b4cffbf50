"""The bridge between PyTorch and Tidemark: capture a model's graph, then apply, verify and measure a plan."""

from ._apply import Applied, apply, undo
from ._capture import capture
from ._errors import CaptureError, PlanError, PlanWarning
from ._measure import Measurement, measure
from ._verify import Report, verify

__all__ = [
    "Applied",
    "CaptureError",
    "Measurement",
    "PlanError",
    "PlanWarning",
    "Report",
    "apply",
    "capture",
    "measure",
    "undo",
    "verify",
]
