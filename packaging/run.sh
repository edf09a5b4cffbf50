#!/usr/bin/env bash
# Installs what is missing, builds, and opens a sample model. Arguments go to `tidemark` instead.
source "$(dirname "$0")/common.sh"

if [[ -f $root/build/CMakeCache.txt ]]; then build; else build -DTIDEMARK_TESTS=OFF; fi
(($# > 0)) || set -- "$root/resources/samples/llama3_8b.pt2"
exec "$root/build/bin/tidemark" "$@"
