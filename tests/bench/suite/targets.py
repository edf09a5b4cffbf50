"""What the project holds itself to, and whether a run meets it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .inputs import tenfold
from .runner import Results
from .units import mebibytes, seconds

MB = 10**6
# A step's tables outgrow the processor's caches between the two sizes. Quadratic work would take 100 times as long.
MOST_GROWTH = 30
NOTICEABLE_SECONDS = 0.1


@dataclass
class Target:
    what: str
    interface: str
    features: str
    inputs: str
    wall: float
    peak: int = 0
    peer: str = ""
    field: str = "wall"
    summed: bool = False
    least_points: int = 0


PLANNER = "PyTorch's planner: 0.6 to 3.5 s a plan"
TARGETS = [
    Target("`analyze` Llama 3 70B", "command", "analyze", "70B", 0.4, 150 * MB),
    Target("File to drawn graph, Llama 3 8B", "command", "render the graph", "8B", 0.55, peer="Netron: 11.3 s"),
    Target("File to drawn graph, 70B", "command", "render the graph", "70B", 1, peer="Netron: over 58 s"),
    Target(
        "`analyze` 400 MB of ONNX, with private memory capped at 50 MB",
        "command",
        "analyze",
        "400MB.onnx",
        0.1,
        peer="Netron draws it in 3.2 s",
    ),
    Target("`analyze` 100,000 operators, any format", "command", "analyze", "100k.*", 5, 1000 * MB),
    Target("Frontier of 70B", "library", "frontier", "70B", 1, peer=PLANNER, least_points=50),
    Target("Frontier of ten times that", "library", "frontier", tenfold("70B"), 10, 1000 * MB, least_points=50),
    Target("Any change of setup, 70B", "library", "setup: .*", "70B", 0.05),
    Target("Largest batch or sequence, 5,000 operators", "library", "largest .*", "resizable", 1),
    Target("Layouts of Llama 3 70B on 512 devices", "command", "layouts.*", ".* on 512", 5),
    Target("Of 405B and DeepSeek-V3 on 2,048", "command", "layouts.*", ".* on 2,048", 15),
    Target("Each profiling analysis, 70B", "library", "profile: .*", "70B", 0.1),
    Target("Marker drag, 70B, 99th percentile", "window", "marker drag( on .*)?", "70B", 0.016, field="p99"),
    Target("Pan and zoom, 70B, 99th percentile", "window", ".*(pan|zoom).*", "70B", 0.016, field="p99"),
    Target("The same at 100,000 operators", "window", ".*(pan|zoom).*", "100k.pt2", 0.016, field="p99"),
    Target("Seven chains, all at Rotor's makespans", "peers", "chain", ".*", 0.74, peer="Rotor: 7.4 s on the longest"),
    Target("MiniMalloc's eleven, all fitted", "peers", "buffers", ".*", 17.25, peer="MiniMalloc: 34.5 s", summed=True),
]


def judge(target: Target, results: Results) -> list[str]:
    """The target's row: what, limit, measured, peer and verdict."""
    found = [
        result
        for (interface, feature, name), result in results.items()
        if interface == target.interface
        and re.fullmatch(target.features, feature)
        and re.fullmatch(target.inputs, name)
    ]
    limit = seconds(target.wall) + (f", {mebibytes(target.peak)}" if target.peak else "")
    faults = [result["fault"] for result in found if "fault" in result]
    if faults or not found:
        return [target.what, limit, faults[0] if faults else "", target.peer, "MISSED" if faults else "not run"]
    wall = (sum if target.summed else max)(result[target.field] for result in found)
    peak = max(result.get("peak", 0) for result in found) if target.peak else 0
    points = min(result.get("points", 0) for result in found)
    measured = seconds(wall) + (f", {mebibytes(peak)}" if peak else "") + (f", {points} plans" if points else "")
    right = points >= target.least_points and not any(result.get("misses") for result in found)
    holds = right and wall <= target.wall and peak <= target.peak
    return [target.what, limit, measured, target.peer, "holds" if holds else "MISSED"]


def growths(results: Results) -> Iterator[tuple[float, str]]:
    """How many times the processor time each feature takes on an input ten times as large."""
    for (interface, feature, name), small in results.items():
        large = results.get((interface, feature, tenfold(name)), {})
        if "cpu" in small and large.get("cpu", 0) >= NOTICEABLE_SECONDS:
            yield large["cpu"] / small["cpu"], f"{feature}, {name}"


def verdicts(results: Results) -> list[list[str]]:
    rows = [judge(target, results) for target in TARGETS]
    growth, where = max(growths(results), default=(0, ""))
    verdict = "not run" if not growth else "holds" if growth <= MOST_GROWTH else "MISSED"
    measured = f"{growth:.0f} times ({where})" if growth else ""
    rows.append(["Worst growth at ten times the input", f"{MOST_GROWTH} times", measured, "", verdict])
    faults = [", ".join(key) for key, result in results.items() if "fault" in result]
    return [*rows, ["Failures and time-outs", "none", "; ".join(faults) or "none", "", "MISSED" if faults else "holds"]]
