"""The benchmark's inputs by name. Each is made when first needed, and kept in the build folder."""

import json
import multiprocessing
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import onnx_models, shapes
from .clusters import CLUSTERS, Cluster
from .deepen import deepen

ROOT = Path(__file__).resolve().parents[3]
GIVEN = {
    "small": ROOT / "tests/fixtures/exports/llama_small.pt2",
    "8B": ROOT / "tests/fixtures/exports/llama3_8b.pt2",
    "70B": ROOT / "tests/fixtures/llama3_70b.pt2",
}
SHAPES = {"wide": shapes.wide, "deep": shapes.deep, "dense": shapes.dense, "flat": onnx_models.flat}
FORMATS = ["100k.pt2", "100k.onnx", "100k.json", "100k.dot"]


def tenfold(name: str) -> str:
    return f"{name} x10"


class Inputs:
    def __init__(self, folder: Path, command: Path) -> None:
        self.folder, self.command = folder, command
        self.recipes: dict[str, tuple[str, Callable[[Path], None]]] = {
            tenfold("70B"): (".pt2", lambda file: deepen(GIVEN["70B"], file, 800)),
            "resizable": (".pt2", lambda file: deepen(GIVEN["8B"], file, 90)),
            tenfold("resizable"): (".pt2", lambda file: deepen(GIVEN["8B"], file, 900)),
            "100k.pt2": ("", lambda file: deepen(GIVEN["70B"], file, 1700)),
            "100k.onnx": ("", lambda file: onnx_models.encoder(file, 100_000)),
            "100k.json": ("", self.export),
            "100k.dot": ("", self.export),
            "400MB.onnx": ("", lambda file: onnx_models.encoder(file, 15 * 28, weights_inside=True)),
        }
        for name, make in SHAPES.items():
            suffix = ".onnx" if name == "flat" else ".json"
            self.recipes[name] = (suffix, lambda file, make=make: make(file, 5_000))
            self.recipes[tenfold(name)] = (suffix, lambda file, make=make: make(file, 50_000))
        for name, cluster in CLUSTERS.items():
            self.recipes[name] = (".tidemark", partial(self.capture, cluster))

    def capture(self, cluster: Cluster, file: Path) -> None:
        config = self.folder / "config.json"
        config.write_text(json.dumps(cluster.config))
        subprocess.run([self.command, "save", config, "--dim", f"sequence={cluster.sequence}", "-o", file], check=True)

    def export(self, file: Path) -> None:
        subprocess.run([self.command, "export", self["100k.pt2"], "-o", file], check=True)

    def __getitem__(self, name: str) -> Path:
        if name in GIVEN:
            return GIVEN[name]
        suffix, make = self.recipes[name]
        file = self.folder / (name.replace(" ", "_") + suffix)
        if not file.exists():
            self.folder.mkdir(exist_ok=True)
            draft = file.with_stem("draft")
            # Elsewhere, since the programs that this process starts would report its peak memory as theirs.
            maker = multiprocessing.get_context("fork").Process(target=make, args=(draft,))
            maker.start()
            maker.join()
            if maker.exitcode != 0:
                raise SystemExit(f"The input {name} could not be made")
            draft.rename(file)
        return file
