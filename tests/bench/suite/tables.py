"""A run as Markdown."""

import os
import platform
import re
from pathlib import Path

from .clusters import CLUSTERS
from .inputs import FORMATS
from .interfaces import ALL_SHAPES, SIZES
from .runner import Result, Results
from .targets import verdicts
from .units import mebibytes, seconds

HEADING = "## Targets"


def table(rows: list[list[str]], alignment: str = "--:") -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" + f"|{alignment}" * (len(rows[0]) - 1) + "|", *body])


def cell(result: Result) -> str:
    if "wall" not in result:
        return result.get("fault", "")
    last = f"p99 {seconds(result['p99'])}" if "p99" in result else mebibytes(result["peak"])
    return f"{seconds(result['wall'])} ({seconds(result['cpu'])}), {last}"


def grid(results: Results, interface: str, names: list[str] | None) -> str:
    own = [(feature, name) for (each, feature, name) in results if each == interface and (not names or name in names)]
    features, columns = (list(dict.fromkeys(side)) for side in zip(*own, strict=True)) if own else ([], [])
    rows = [[feature, *(cell(results.get((interface, feature, name), {})) for name in columns)] for feature in features]
    return table([["", *columns], *rows]) if rows else ""


def machine() -> str:
    described = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    return f"{os.cpu_count()} cores of {found[1] if found else platform.machine()}"


def target_section(results: Results) -> str:
    """The part that docs/benchmarks.md ends with."""
    targets = table([["Target", "Limit", "Measured", "Peer", "Verdict"], *verdicts(results)], "---")
    return f"{HEADING}\n\nMeasured on {machine()}, at a load average of {os.getloadavg()[1]:.1f}.\n\n{targets}"


def markdown(results: Results) -> str:
    sections = [
        ("Library", "library", SIZES),
        ("Library, on a graph with symbolic sizes", "library", ["resizable", "resizable x10"]),
        ("Library, on other shapes", "library", ALL_SHAPES),
        ("Command", "command", SIZES),
        ("Command, on other shapes", "command", ALL_SHAPES),
        ("Command, on large files", "command", [*FORMATS, "400MB.onnx"]),
        ("Command, searching layouts", "command", list(CLUSTERS)),
        ("Window", "window", None),
        ("Python", "python", None),
    ]
    parts = [target_section(results), "A cell below is wall time (processor time), peak resident memory."]
    for title, interface, names in sections:
        if text := grid(results, interface, names):
            parts += [f"## {title}", text]
    return "\n\n".join(parts) + "\n"
