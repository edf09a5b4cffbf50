"""Captures models, measures their real steps, and compares Tidemark's predictions. See README.md."""

import argparse
import gc
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "src/python"), str(ROOT / "tests/gpu")]
Json = dict[str, Any]
OPTIONS = {
    "plain": [],
    "plan": [],
    "inference": ["--mode=inference"],
    "autocast": ["--precision=autocast-bf16"],
    "twice": [],
    "compiled": ["--compile=model"],
}
TOLERANCES = {"plain": 0.01, "plan": 0.02, "inference": 0.01, "autocast": 0.01, "twice": 0.02, "compiled": 0.1}


def record_all(options: argparse.Namespace) -> None:
    """Skips what the folder already has."""
    import architecture_cases
    import control_cases
    import layer_cases
    import operator_cases
    import torch
    import transformers_cases
    import vision_cases
    from case import record

    torch.set_num_threads(1)
    options.folder.mkdir(parents=True, exist_ok=True)
    cases = [
        *operator_cases.CASES,
        *layer_cases.CASES,
        *control_cases.CASES,
        *transformers_cases.CASES,
        *vision_cases.CASES,
        *architecture_cases.CASES,
    ]
    share, shares = options.share
    for case in cases[share::shares]:
        path = options.folder / f"{case.name}.truth.json"
        if path.exists() or not re.search(options.only, f"{case.family}/{case.name}"):
            continue
        truth: Json = {
            "family": case.family,
            "device": options.device,
            "sizes": case.sizes,
            "steps": {},
        }
        gc.collect()
        gc.freeze()  # Collections then skip the imported libraries.
        try:
            truth["steps"] = record(case, options.folder, options.device, compiled=options.compiled)
        except Exception as error:
            truth["error"] = f"{type(error).__name__}: {error}"[:400]
        path.write_text(json.dumps(truth))
        print(case.name, truth.get("error", "recorded"), flush=True)


def predict(graph: Path, kind: str, truth: Json) -> Json:
    command = [
        os.environ.get("TIDEMARK", ROOT / "build/bin/tidemark"),
        "analyze",
        graph,
        "--json",
        "--timeline",
    ]
    command += [
        "--optimizer=none",
        f"--device={'cpu' if truth['device'] == 'cpu' else 'h100'}",
        *OPTIONS[kind],
    ]
    command += [f"--dim={size}" for size in truth["sizes"]]
    command += [f"--dim=batch={truth['steps'][kind]['batch']}"] if kind == "twice" else []
    command += ["--plan", graph.with_suffix(".plan.json")] if kind == "plan" else []
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr.strip()}


def compare_all(options: argparse.Namespace) -> int:
    errors: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    misses = []
    for path in sorted(options.folder.glob("*.truth.json")):
        name, truth = (
            path.name.removesuffix(".truth.json"),
            json.loads(path.read_text()),
        )
        if not re.search(options.only, f"{truth['family']}/{name}"):
            continue
        faults = [truth["error"].splitlines()[0]] if "error" in truth else []
        for kind, step in truth["steps"].items():
            predicted = predict(options.folder / f"{name}.pt2", kind, truth)
            if "error" in predicted:
                faults.append(f"{kind}: {predicted['error']}")
                continue
            error = predicted["peak_bytes"] / max(step["live_bytes"]) - 1
            errors[truth["family"]][kind].append(error)
            faults += [f"{kind} {error:+.1%}"] * (abs(error) > TOLERANCES[kind])
            faults += [f"{op} is unmodelled" for op in predicted["unmodelled_ops"] if kind == "plain"]
        misses += [f"- {name}: {', '.join(faults)}"] * bool(faults)
    print("| Family |", " | ".join(OPTIONS), "|\n" + "|---" * (len(OPTIONS) + 1) + "|")
    for family, kinds in sorted(errors.items()):
        print(
            f"| {family} |",
            " | ".join(cell(kinds[kind], TOLERANCES[kind]) for kind in OPTIONS),
            "|",
        )
    print("", *misses, sep="\n")
    return min(len(misses), 1)


def cell(errors: list[float], tolerance: float) -> str:
    within = sum(abs(error) <= tolerance for error in errors)
    return f"{within} of {len(errors)} ({max(errors, key=abs):+.1%})" if errors else "-"


def main() -> int:
    actions = {"record": record_all, "compare": compare_all}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", type=Path, help="of graphs and measurements")
    parser.add_argument("--only", default="", metavar="REGEX", help="searched for in FAMILY/NAME")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compiled", action="store_true", help="also record a step under torch.compile")
    parser.add_argument(
        "--share",
        nargs=2,
        type=int,
        default=(0, 1),
        metavar=("I", "N"),
        help="for N processes",
    )
    options = parser.parse_args()
    return actions[options.action](options) or 0


if __name__ == "__main__":
    raise SystemExit(main())
