#!/usr/bin/env bash
# Packs a build, and tries each package outside the checkout: check.sh [BUILD]
# The packages stay in BUILD/packages.
source "$(dirname "$0")/common.sh"
built=$(realpath "${1:-$root/build}")
packages=$built/packages
install_packages appstream desktop-file-utils fish git lintian man-db shared-mime-info zsh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

echo "== Packing"
rm -rf "$packages"
cpack --config "$built/CPackConfig.cmake" -B "$packages" | grep generated
rm -r "$packages/_CPack_Packages"

echo "== The .deb"
# The project has no maintainer's address to give, which a Debian changelog would need too.
lintian --allow-root --fail-on error,warning "$packages"/*.deb \
    --suppress-tags malformed-contact,copyright-without-copyright-notice,syntax-error-in-debian-changelog
dpkg-deb -x "$packages"/*.deb deb
"$root/packaging/try_installed.sh" "$scratch/deb/usr"
share=deb/usr/share
[[ -z $(man --warnings -l $share/man/man1/tidemark.1.gz 2>&1 >/dev/null | tee /dev/stderr) ]]
zsh -n $share/zsh/vendor-completions/_tidemark
fish -c "function tidemark; end; source $share/fish/*/tidemark.fish; complete -C 'tidemark plan --mode inf'" | grep -q inference
if [[ -d $share/applications ]]; then
    desktop-file-validate $share/applications/*.desktop
    findings=$(appstreamcli validate --no-net --no-color $share/metainfo/*.xml || true)
    [[ $findings == *Validation* && -z $(grep '^[EW]:' <<<"$findings" | grep -v url-homepage-missing | tee /dev/stderr) ]]
    XDG_DATA_HOME=$share update-mime-database $share/mime
    grep -q 'application/x-tidemark-project:\*.tidemark' $share/mime/globs2
fi

echo "== The archive"
mkdir "moved ü"
tar -xf "$packages"/*.tar.gz -C "moved ü" --strip-components 1
"$root/packaging/try_installed.sh" "$scratch/moved ü"

echo "== The library"
cmake -S "moved ü"/share/doc/*/example -B example -G Ninja "-DCMAKE_PREFIX_PATH=$scratch/moved ü" >/dev/null
cmake --build example >/dev/null
example/plan_perceptron

"$root/packaging/check_wheel.sh" "$packages"
ls "$packages"
