#!/usr/bin/env bash
# Installs what is missing, builds, and times everything. Arguments go to the benchmark: see --help.
# The Python package is timed with $PYTHON (default python3) if it has PyTorch.
source "$(dirname "$0")/common.sh"

[[ -n ${PYTHON:-} ]] || command -v python3 >/dev/null || install_packages python3
build -DTIDEMARK_TESTS=ON >&2
export TIDEMARK_PYTHON=${PYTHON:-python3} PYTHONPATH=$root/tests/bench:$root/src/python
exec "$TIDEMARK_PYTHON" -m suite "$@"
