#!/bin/sh
# Unpacks Debian's arm64 builds of our libraries into a folder, for a cross build. It keeps package
# lists of its own, so it needs no root and changes nothing on the machine.
set -eu
mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
root=$(cd "$1" && pwd)
: > "$root/apt/status"
apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" \
        -o Dir::Cache="$root/apt" "$@"
}
apt update
apt install --yes --download-only --no-install-recommends libcmocka-dev \
    $(sh "$(dirname "$0")/packages.sh" --list build | tr ' ' '\n' | grep '^lib.*-dev$')
cd "$root/apt/archives"
# The C library is the cross compiler's own.
rm -f libc6_* libc6-dev_* libc-dev-bin_* linux-libc-dev_*
for package in *.deb; do dpkg-deb -x "$package" "$root"; done
rm -rf "$root/apt"
