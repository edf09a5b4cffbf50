#!/usr/bin/env bash
# Installs what is missing, and builds the wheel with the command into dist/. Arguments go to `pip wheel`.
source "$(dirname "$0")/common.sh"

install_listed --invert-match 'qt6|libgl|fonts|poppler'
[[ -n ${PYTHON:-} ]] || python3 -m pip --version &>/dev/null || install_packages python3-pip
rm -f "$root"/dist/tidemark-*.whl
"${PYTHON:-python3}" -m pip wheel --no-deps -w "$root/dist" "$@" "$root"
