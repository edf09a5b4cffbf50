#!/usr/bin/env bash
# Installs what is missing, builds, and times everything. Arguments go to the benchmark: see --help.
# The Python package is timed with $PYTHON (default python3) if it has PyTorch.
source "$(dirname "$0")/common.sh"

[[ -n ${PYTHON:-} ]] || command -v python3 >/dev/null || install_packages python3
build -DTIDEMARK_TESTS=ON >&2
PYTHONPATH=$root/tests/bench exec "${PYTHON:-python3}" -m suite "$@"
