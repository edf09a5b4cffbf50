#!/usr/bin/env bash
# Installs what is missing, builds, and opens Llama 3 8B on a 48 GB card. Arguments go to `tidemark` instead.
source "$(dirname "$0")/common.sh"

if [[ -f $root/build/CMakeCache.txt ]]; then build; else build -DTIDEMARK_TESTS=OFF; fi
(($# > 0)) || set -- "$root/resources/samples/llama3_8b.pt2" --device l40s --optimizer adafactor --budget 36GiB
exec "$root/build/bin/tidemark" "$@"
