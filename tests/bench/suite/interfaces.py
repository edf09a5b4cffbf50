"""What is timed through each interface, and on which inputs."""

import importlib.util
import re
import sys
import tempfile
from pathlib import Path

from .clusters import CLUSTERS
from .inputs import FORMATS, SHAPES, Inputs, tenfold
from .runner import Bench, run

SIZES = ["small", "70B", tenfold("70B")]
ALL_SHAPES = [name for shape in SHAPES for name in (shape, tenfold(shape))]
# Without an optimizer and with gradients held throughout, activations decide the peak, which is most work to plan.
PLANNING = ["--optimizer", "none", "--accumulate", "2"]


def library(bench: Bench, inputs: Inputs, full: bool) -> None:
    def time(name: str, features: str) -> None:
        command = [bench.programs / "bench_library", "model", inputs[name], features, str(2 * bench.limit)]
        bench.collect("library", name, command)

    for name in SIZES + ALL_SHAPES:
        if full or name in ("small", "70B"):
            time(name, ".")
        elif name in SIZES:
            time(name, "^(?!strategy: (free|dtr|chain))")
        else:
            time(name, "^(?!advice|strategy: (?!sqrt|every)|setup: (?!autocast))")
    for name in ("resizable", tenfold("resizable")):
        time(name, "largest" if full or name == "resizable" else "largest batch")


def peers(bench: Bench, folder: Path) -> None:
    for kind, files in (("chain", "chains/*.json"), ("buffers", "minimalloc/*.csv")):
        for file in sorted(folder.glob(files)):
            bench.collect("peers", file.stem, [bench.programs / "bench_library", kind, file, ".", str(bench.limit)])


def command(bench: Bench, inputs: Inputs, full: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        features = {
            "analyze": ["analyze"],
            "plan": ["plan", *PLANNING, "--budget", "90%", "-o", out / "plan.json"],
            "frontier": ["frontier", *PLANNING],
            "advise": ["advise"],
            "profile": ["profile"],
            "schedule": ["schedule", "--workers", "4"],
            "allocate": ["allocate"],
            "export": ["export", "-o", out / "graph.json"],
            "save": ["save", "-o", out / "saved.tidemark"],
            "render the graph": ["render", "--view", "graph", "-o", out / "graph.png"],
            "render the window": ["render", "-o", out / "window.png"],
            "report": ["report", "-o", out / "report.html"],
        }
        for name in SIZES + ALL_SHAPES:
            print(f"command: {name}", file=sys.stderr)
            for feature, (verb, *options) in features.items():
                # The library's table already has these searches at this size.
                repeated = name == tenfold("70B") and feature in ("frontier", "advise")
                if full or (name in SIZES and not repeated) or feature in ("analyze", "profile", "render the graph"):
                    bench.command(feature, name, verb, inputs[name], *options)
            if full or name in SIZES:
                bench.command("analyze a project", name, "analyze", out / "saved.tidemark")
                bench.command("diff", name, "diff", out / "saved.tidemark", inputs[name])
        for size, name in zip(SIZES, ["small", "resizable", tenfold("resizable")], strict=True):
            if full or size != SIZES[-1]:
                bench.command("fit", size, "fit", inputs[name], "--shard", "zero3", "--ranks", "512")
        bench.command("render the graph", "8B", "render", inputs["8B"], "--view", "graph", "-o", out / "graph.png")
        for name in FORMATS:
            bench.command("analyze", name, "analyze", inputs[name])
        # Resident memory counts the mapped file's cached pages, as many as the kernel chooses to map at a time.
        bench.command("analyze", "400MB.onnx", "analyze", inputs["400MB.onnx"], private=50_000_000)


def layouts(bench: Bench, inputs: Inputs, full: bool) -> None:
    if importlib.util.find_spec("transformers") is None:
        print(f"Skipped the layouts: {sys.executable} has no transformers", file=sys.stderr)
        return
    for name, cluster in CLUSTERS.items():
        for recipe in ("plain", "megatron", "torchtitan") if full else ("plain", "megatron"):
            options = ["--recipe", recipe, "--ranks", cluster.ranks, "--global-batch", cluster.global_batch]
            bench.command(f"layouts, {recipe}", name, "layouts", inputs[name], *options)


def window(bench: Bench, inputs: Inputs, full: bool) -> None:
    frame = re.compile(r"^(.+?) +median +(\S+) ms, 99th percentile +(\S+) ms +\(processor time +(\S+),", re.MULTILINE)
    for name in ["small", "70B", "100k.pt2", *(ALL_SHAPES if full else [])]:
        print(f"window: {name}", file=sys.stderr)
        options = [] if name in SIZES else ["--no-plan"]
        whole, output = run([bench.programs / "bench_window", inputs[name], *options], 10 * bench.limit)
        for feature, *times in frame.findall(output):
            median, slowest, cpu = (float(each) / 1000 for each in times)
            bench.record("window", feature, name, {"wall": median, "cpu": cpu, "p99": slowest})
        bench.record("window", "all of the above", name, whole)


def python(bench: Bench, inputs: Inputs, full: bool) -> None:
    if importlib.util.find_spec("torch") is None:
        print(f"Skipped the Python package: {sys.executable} has no PyTorch", file=sys.stderr)
        return
    script = Path(__file__).parents[1] / "bench_pytorch.py"
    for layers in (2, 32, 320) if full else (2, 8, 80):
        bench.collect("python", f"{layers} layers", [sys.executable, script, bench.programs / "tidemark", str(layers)])


INTERFACES = {"library": library, "command": command, "layouts": layouts, "window": window, "python": python}
