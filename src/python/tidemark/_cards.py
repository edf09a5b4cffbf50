"""Tells the command which device a model is on."""

import json
from pathlib import Path

import torch

from ._calibrate import measure_device
from ._command import run_command
from ._errors import PlanError


def device_option(device: torch.device, graph: Path) -> str:
    """A built-in name, or else a device file beside the graph."""
    if device.type == "cpu":
        return "cpu"
    if device.type != "cuda":
        raise PlanError(f"Tidemark knows no {device.type} device; give `device=` a device file")
    name = torch.cuda.get_device_name(device)
    try:
        run_command("analyze", graph, "--device", name)
    except PlanError:
        file = graph.with_name("device.json")
        file.write_text(json.dumps(measure_device(device, seconds=3)))
        return str(file)
    return name
