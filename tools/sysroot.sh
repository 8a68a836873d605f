#!/bin/sh
# Unpacks Debian's arm64 builds of our libraries into a folder, for a cross build. It keeps package
# lists of its own, so it needs no root and changes nothing on the machine.
set -eu
mkdir -p "$1/apt/lists/partial" "$1/apt/debs"
root=$(cd "$1" && pwd)
: > "$root/apt/status"
apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" \
        -o Dir::Cache="$root/apt" "$@"
}
apt update
cd "$root/apt/debs"
apt download libjansson4 libjansson-dev libdrm2 libdrm-dev '?exact-name(libelf1)' \
    '?exact-name(libelf1t64)' libelf-dev libxxhash0 libxxhash-dev libzstd1 libzstd-dev zlib1g \
    zlib1g-dev libcmocka0 libcmocka-dev
for package in *.deb; do dpkg-deb -x "$package" "$root"; done
rm -rf "$root/apt"
