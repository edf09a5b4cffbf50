# Sourced by the scripts beside it, and by CI.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Installs those of the Debian packages named that are missing.
install_packages() {
    local missing=() package
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Installs the build's packages whose names `grep -E` finds with these arguments.
install_listed() {
    local packages
    mapfile -t packages < <(grep -E "$@" "$root/packaging/debian-packages.txt")
    if command -v apt-get >/dev/null; then
        install_packages "${packages[@]}"
    else
        echo "Without apt, install your system's equivalents of: ${packages[*]}" >&2
    fi
}

# Builds into build/. Arguments go to CMake.
build() {
    install_listed .
    # For a first build, batches of files beat precompiled headers, and clang-tidy can read them too.
    [[ -f $root/build/CMakeCache.txt ]] || set -- -G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=20 \
        -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON "$@"
    cmake -S "$root" -B "$root/build" --log-level=WARNING "$@"
    cmake --build "$root/build" --parallel "$(nproc)"
}
