#!/bin/sh
# Installs the Debian or Ubuntu packages of the named groups that are missing, and says so.
# With --list first, it only prints them all.
set -eu

group() {
    case $1 in
    build)
        echo gcc make libc6-dev pkg-config libjansson-dev libdrm-dev libelf-dev libxxhash-dev \
            libzstd-dev libarchive-dev libcsv-dev libfdt-dev
        ;;
    arm) # to run ARM programs, and the vendor's runtime, on a machine that cannot
        case $(uname -m) in
        arm*) ;;
        aarch64) echo qemu-user g++-arm-linux-gnueabihf ;;
        *) echo qemu-user g++-arm-linux-gnueabihf g++-aarch64-linux-gnu ;;
        esac
        ;;
    test)
        echo libcmocka-dev python3-pytest python3-pytest-xdist python3-numpy python3-onnx \
            python3-pip python3-jsonschema python3-pil \
            jq git parallel zstd strace groff-base dpkg-dev valgrind musl-tools
        ;;
    kernel) echo qemu-system-arm debian-archive-keyring xz-utils device-tree-compiler ;;
    browser) echo chromium chromium-driver python3-selenium ;;
    bench) echo jq time python3-numpy libopenblas-dev ;;
    lint) echo clang clang-format clang-tidy libclang-rt-dev mypy libopenblas-dev ;;
    *) echo "$0: no group '$1'" >&2 && exit 2 ;;
    esac
}

if [ "${1:-}" = --list ]; then
    shift
    for name in "$@"; do group "$name"; done
    exit
fi
wanted=$(for name in "$@"; do group "$name"; done)
if ! command -v apt-get > /dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need:" $wanted
    exit
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${Status}\n' "$package" 2> /dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing missing packages:$missing"
as_root=
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    command -v sudo > /dev/null || {
        echo "There is no sudo here. As root, run: apt-get install$missing" >&2
        exit 1
    }
fi
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    $missing > /dev/null
