"""Writes tests/fixtures/versions/VERSION.pt2 with this PyTorch. `--measure` prints the real peak instead."""

import io
import re
import sys
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class TinyLanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(100, 64)
        self.mixer = nn.Sequential(nn.Conv1d(64, 64, 3, padding=1), nn.BatchNorm1d(64), nn.ReLU(inplace=True))
        self.layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
        self.head = nn.Linear(64, 100, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids: Tensor) -> Tensor:
        x = self.mixer(self.embedding(ids).transpose(1, 2)).transpose(1, 2)
        return F.cross_entropy(self.head(self.layer(x)).flatten(0, 1), ids.flatten())


def main() -> None:
    model, ids = TinyLanguageModel(), torch.zeros(8, 64, dtype=torch.long)
    if "--measure" in sys.argv:
        import tidemark

        print(tidemark.measure(model, ids).peak_bytes)
        return
    whole = io.BytesIO()
    shapes = ({0: torch.export.Dim("batch", max=1000)},)
    torch.export.save(torch.export.export(model, (ids,), dynamic_shapes=shapes), whole)
    version = ".".join(torch.__version__.split(".")[:2])
    path = Path(__file__).parents[1] / f"fixtures/versions/{version}.pt2"
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.namelist():
            content = b"" if re.search(r"(_\d+|\.pt)$", entry) else source.read(entry)  # Weights and inputs.
            content = re.sub(rb'(File \\")[^"]*/', rb"\1", content)  # Folders in stack traces.
            target.writestr(zipfile.ZipInfo(entry), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
