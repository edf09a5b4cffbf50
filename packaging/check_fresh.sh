#!/usr/bin/env bash
# Tries Tidemark in a new, minimal Debian 12 under FOLDER. It needs root.
#   check_fresh.sh FOLDER packages DIRECTORY   the archive, then the .deb, that check.sh left there
#   check_fresh.sh FOLDER readme               the README's two commands, on a clone of the last commit
source "$(dirname "$0")/common.sh"
[[ ${2:-} == readme || ( ${2:-} == packages && -d ${3:-} ) ]] || { sed -n '2,4s/^# //p' "$0"; exit 2; }
mkdir -p "$1"
folder=$(realpath "$1")
system=$folder/$2
install_packages debootstrap git xauth xdotool xvfb
[[ -n ${TIDEMARK_OWN_DISPLAY:-} ]] || TIDEMARK_OWN_DISPLAY=1 exec xvfb-run -a -s '-ac -nolisten tcp -screen 0 1600x1000x24' "$0" "$@"

if [[ ! -d $folder/base ]]; then
    debootstrap --variant=minbase bookworm "$folder/unfinished" >/dev/null
    mv "$folder/unfinished" "$folder/base"
fi
rm -rf --one-file-system "$system"
cp -a "$folder/base" "$system"
cp /etc/hosts /etc/resolv.conf "$system/etc"

# Its mount and its processes end with it.
inside() {
    unshare --pid --kill-child --mount-proc --root "$system" \
        env -i HOME=/root PATH=/usr/sbin:/usr/bin DISPLAY="$DISPLAY" DEBIAN_FRONTEND=noninteractive bash -ec "$1"
}

# Runs a command until its window shows the model, which proves the X11 plugin too.
opens_window() {
    inside "$1 & while kill -0 \$! 2>/dev/null && [[ ! -e /seen ]]; do sleep 1; done; rm /seen 2>/dev/null" &
    until xdotool search --onlyvisible --name llama3_8b >/dev/null 2>&1; do
        kill -0 $! 2>/dev/null || return
        sleep 1
    done
    touch "$system/seen"
    wait $!
}

if [[ $2 == packages ]]; then
    cp "$3"/*.deb "$3"/*.tar.gz "$root/packaging/try_installed.sh" "$system/tmp"
    # On a bare system, an archive's command must work by itself.
    inside 'mkdir /opt/t; tar -xf /tmp/*.tar.gz -C /opt/t --strip-components 1; rm -f /opt/t/bin/tidemark-window
        /tmp/try_installed.sh /opt/t'
    inside 'apt-get update -qq; apt-get install -qqy --no-install-recommends /tmp/*.deb >/dev/null; /tmp/try_installed.sh /usr'
    [[ ! -e $system/usr/bin/tidemark-window ]] || opens_window 'tidemark /usr/share/tidemark/samples/llama3_8b.pt2'
    inside 'apt-get purge -qqy "$(dpkg-deb -f /tmp/*.deb Package)" >/dev/null; [[ ! -e /usr/share/tidemark ]]'
else
    git clone -q "file://$root" "$system/tidemark"
    opens_window '/tidemark/packaging/run.sh'
    inside '/tidemark/packaging/test.sh'
fi
echo "All is well in $system"
