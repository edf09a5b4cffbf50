#!/usr/bin/env bash
# Runs these tests with the Python given, or exits with 77, which CTest reports as skipped.
cd "$(dirname "$0")" || exit
if ! "$1" -c 'import pytest, timm, torch, torchvision, transformers' 2>/dev/null; then
    echo "Skipped: $1 lacks one of pytest, timm, torch, torchvision and transformers"
    exit 77
fi
PYTHONPATH=$PWD/../../src/python exec "$1" -m pytest -q -p no:cacheprovider
