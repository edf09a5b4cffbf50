"""Runs plans that offload, and prints whether they train alike, with their predicted and measured peaks and times."""

import argparse
import tempfile
from pathlib import Path

import tidemark
import torch
from tidemark._command import run_command
from zoo import MODELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("card", help="a device's name or file, with a host link")
    parser.add_argument("--models", nargs="+", default=["llama_1b_causal", "gpt2_small_bf16", "resnet50"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shares", nargs="+", default=["85%", "60%"], help="of the peak without a plan")
    given = parser.parse_args()
    torch.use_deterministic_algorithms(True, warn_only=True)
    for name in given.models:
        spec = MODELS[name]
        model, args = spec.build(given.device), spec.inputs(given.device)
        with tempfile.TemporaryDirectory() as folder, spec.same_path_as_export():
            graph, plan = tidemark.capture(model, args, Path(folder, "model.pt2")), Path(folder, "plan.json")
            setup = ["--device", given.card, "--optimizer=none", "--offload=activations"]
            for share in given.shares:
                planned = run_command("plan", graph, *setup, "--budget", share, "-o", plan, "--json")
                print(f"{name} at {share}: {planned['plan']['description']}\n{tidemark.verify(model, args, plan)}\n")


if __name__ == "__main__":
    main()
