#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to CMake.
# The PyTorch tests run with $PYTHON (default python3) if it has what they need.
source "$(dirname "$0")/common.sh"

build -DTIDEMARK_TESTS=ON "-DTIDEMARK_PYTHON=${PYTHON:-python3}" "$@"
ctest --test-dir "$root/build" --output-on-failure --parallel "$(nproc)"
