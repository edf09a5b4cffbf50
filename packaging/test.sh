#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to CMake.
# The PyTorch tests run with $PYTHON (default python3) if it has what they need.
source "$(dirname "$0")/common.sh"

if command -v apt-get >/dev/null; then install_packages locales; fi  # For the test under a decimal comma.
build -DTIDEMARK_TESTS=ON "-DTIDEMARK_PYTHON=${PYTHON:-python3}" "$@"
ctest --test-dir "$root/build" --output-on-failure --parallel "$(nproc)"
