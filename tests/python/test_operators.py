"""Single operators, and a few models, against real steps. tests/sweep runs the same over many more models."""

import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("sweep", "gpu")]

import layer_cases
import operator_cases
import transformers_cases
from case import record

MODELS = {"lstm", "gru", "rnn", "autocasting", "routing", "diffusion_unet_decomposed", "mixtral_sdpa", "falcon_sdpa"}
CASES = [*operator_cases.CASES, *(c for c in (*layer_cases.CASES, *transformers_cases.CASES) if c.name in MODELS)]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_peak_is_the_measured_one(case, command, tmp_path):
    measured = record(case, tmp_path, "cpu", ["plain"])["plain"]
    predicted = command("analyze", tmp_path / f"{case.name}.pt2", *(f"--dim={size}" for size in case.sizes))
    assert predicted["unmodelled_ops"] == []
    assert predicted["peak_bytes"] == pytest.approx(max(measured["live_bytes"]), rel=0.01)
