#!/usr/bin/env bash
# Uses each program of an installation once: try_installed.sh PREFIX
set -euo pipefail
tidemark=$1/bin/tidemark
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$tidemark" save "$1/share/tidemark/samples/unet.pt2" --budget 70% -o unet.tidemark
"$tidemark" export unet.tidemark -o unet.dot
"$tidemark" diff unet.dot unet.tidemark --max-growth 0 >/dev/null
if [[ -e $1/bin/tidemark-window ]]; then
    "$tidemark" render unet.tidemark --view graph -o graph.svg
    grep -q '>down' graph.svg
    "$tidemark" render unet.tidemark -o window.png
    "$tidemark" report unet.tidemark -o report.pdf
    [[ -s window.png && -s report.pdf ]]
else
    { PATH='' "$tidemark" render unet.tidemark -o window.png 2>&1 || true; } | grep -q 'has no window'
fi
