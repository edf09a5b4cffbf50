#!/usr/bin/env bash
# Builds the wheel from the last commit by a git URL, and uses it in a new environment: check_wheel.sh FOLDER
# The wheel stays in FOLDER. $PYTHON (default python3) lends its PyTorch, and its transformers if it has them.
source "$(dirname "$0")/common.sh"
mkdir -p "${1:?give a folder for the wheel}"
folder=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH TIDEMARK TIDEMARK_PYTHON
export XDG_CACHE_HOME=$scratch/cache

echo "== The wheel"
"${PYTHON:-python3}" -m venv --system-site-packages "env ü"
python="$scratch/env ü/bin/python"
"$python" -m pip wheel -q --no-deps -w "$folder" "git+file://$root"
"$python" -m pip install -q --no-deps --no-index "$folder"/tidemark-*-linux_*.whl
"$root/packaging/try_installed.sh" "$scratch/env ü"
# Only the C and C++ runtimes may be the system's.
[[ -z $(ldd "env ü"/bin/tidemark{,-read-dot} | grep '=>' | grep -vE 'lib/tidemark/|lib(c|m|gcc_s|stdc\+\+)\.so' | tee /dev/stderr) ]]
[[ $("env ü/bin/tidemark" --version) == *$("$python" -c 'from importlib.metadata import version; print(version("tidemark"))') ]]

if "$python" -c 'import torch' 2>/dev/null; then
    # The environment is not active, so each half has to find the other by itself.
    PATH=/usr/bin "$python" - <<'PYTHON'
import sys, tidemark, torch
from torch import nn

assert tidemark.__file__.startswith(sys.prefix)
model = nn.Sequential(*(nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)) for _ in range(8)))
step = tidemark.PlannedStep(lambda model, batch: model(batch).sum().backward(), "60%")
step(model, torch.randn(2048, 64))
assert abs(step.outcome.measured_bytes / step.outcome.predicted_bytes - 1) < 0.05, step.outcome
PYTHON
    if "$python" -c 'import transformers' 2>/dev/null; then
        echo '{"model_type": "llama", "num_hidden_layers": 2}' >config.json
        PATH=/usr/bin "env ü/bin/tidemark" analyze config.json >/dev/null
    fi
else
    echo "Its Python package was not run: there is no PyTorch"
fi
"$python" -m pip uninstall -qy tidemark
[[ ! -e "env ü/bin/tidemark" && ! -e "env ü/lib/tidemark" ]]

echo "== The Python package alone"
"$python" -m pip install -q --no-deps "git+file://$root#subdirectory=src/python"
[[ -n $(find "env ü" -path '*/tidemark/_recording/run.py') ]]
