#!/usr/bin/env bash
# Builds the window's tests under sanitizers, into build/KIND, and runs them.
#     tests/sanitize.sh address|thread [SUITE]
# `address` includes UBSan and the standard library's bounds checks. TIDEMARK_STRESS_SEEDS=N gives N x 500 random actions.
source "$(dirname "$0")/../packaging/common.sh"

kind=${1:?give address or thread}
case $kind in
    address) flags="-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" ;;
    thread) flags="-fsanitize=thread" ;;
    *) echo "There is no sanitizer '$kind'" >&2 && exit 2 ;;
esac
cmake -S "$root" -B "$root/build/$kind" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=20 -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON "-DCMAKE_CXX_FLAGS=-Og -g1 $flags"
cmake --build "$root/build/$kind" --parallel "$(nproc)" --target test_ui

# Qt is not built with the sanitizer, so its own locks are invisible, and what it does behind them is left out.
# It also takes the way that QProcess starts a program for a fork.
export TSAN_OPTIONS="ignore_noninstrumented_modules=1 die_after_fork=0 halt_on_error=1 ${TSAN_OPTIONS:-}"
export QTEST_FUNCTION_TIMEOUT=1800000
"$root/build/$kind/bin/test_ui" "${@:2}"
