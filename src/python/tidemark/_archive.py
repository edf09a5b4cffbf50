"""Writes an exported program as a small .pt2 archive."""

import io
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

_FOLDERS = re.compile(r'(?<=File ")(?:[^"]*[/\\](?:site|dist)-packages[/\\]|[^"]*[/\\])')
_MAX_CONSTANT_BYTES = 8  # Scalars stay; anything larger may be the user's data.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only when it is complete."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: its folder does not exist")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".tidemark") as folder:
        draft = Path(folder, path.name)
        yield draft
        os.replace(draft, path)


def write_archive(program: ExportedProgram, record: dict[str, Any], path: Path) -> None:
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            if node.meta.get("stack_trace"):
                node.meta["stack_trace"] = _FOLDERS.sub("", node.meta["stack_trace"])
    program.example_inputs = None
    stored = io.BytesIO()
    torch.export.save(program, stored, extra_files={"tidemark.json": json.dumps(record)})
    with zipfile.ZipFile(stored) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for entry in source.infolist():
            is_data = re.search(r"/data/(weights/weight|constants/tensor)_\d+$", entry.filename)
            content = b"" if is_data and entry.file_size > _MAX_CONSTANT_BYTES else source.read(entry)
            target.writestr(zipfile.ZipInfo(entry.filename), content, zipfile.ZIP_DEFLATED)
