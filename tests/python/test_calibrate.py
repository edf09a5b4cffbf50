"""`calibrate` writes a device file that the command takes. No test here depends on how fast anything runs."""

import json
import subprocess
from types import SimpleNamespace

import pytest
import tidemark
import torch
from tidemark._calibrate import _card_facts

import models


def analyzed(program, folder, device):
    graph = tidemark.capture(*models.mlp(), folder / "model.pt2")
    line = [program, "analyze", graph, "--device", device, "--json"]
    return json.loads(subprocess.run(line, capture_output=True, text=True, check=True).stdout)


def test_the_file_is_a_device_and_nothing_else_changes(program, tmp_path):
    before = torch.get_rng_state(), torch.backends.cuda.matmul.fp32_precision
    with torch.inference_mode():
        file = tidemark.calibrate(tmp_path / "mine.json", "cpu", seconds=0.3)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.backends.cuda.matmul.fp32_precision
    found, rates = analyzed(program, tmp_path, file), json.loads(file.read_text())["matrix_flops_per_second"]
    assert found["seconds"]["step"] >= sum(found["matrix_flops"].values()) / rates["float32"]


def test_a_cards_facts_are_fields_of_a_device(program, tmp_path, monkeypatch):
    card = SimpleNamespace(name="Card", major=8, minor=6, L2_cache_size=2**22, multi_processor_count=82, clock_rate=1e6)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_properties", lambda _: card)
        patch.setattr(torch.cuda, "mem_get_info", lambda _: (20 * 2**30, 24 * 2**30))
        patch.setattr(torch.cuda, "memory_reserved", lambda _: 3 * 2**30)
        facts = _card_facts(torch.device("cuda"))
    rates = {"bytes_per_second": 1e12, "matrix_flops_per_second": {"float32": 1e13}}
    (tmp_path / "card.json").write_text(json.dumps({**facts, **rates}))
    assert analyzed(program, tmp_path, tmp_path / "card.json")["device"]["runtime_bytes"] == 2**30


def test_mistakes_are_refused_before_measuring(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder"):
        tidemark.calibrate(tmp_path / "no/device.json", seconds=1000)
    with pytest.raises(tidemark.PlanError, match="meta"):
        tidemark.calibrate(tmp_path / "device.json", "meta")
    with pytest.raises(ValueError, match="positive"):
        tidemark.calibrate(tmp_path / "device.json", seconds=0)
    assert not list(tmp_path.iterdir())
