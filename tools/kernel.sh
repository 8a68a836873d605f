#!/bin/sh
# Unpacks Debian's arm64 kernel into a folder, and builds the rocket driver from its source package,
# which Debian leaves out. It needs no root and changes nothing on the machine. The folder gets
# Image, rocket.ko, modules/, headers/ and busybox/, a sysroot with a shell.
#
#     kernel.sh FOLDER
set -eu
suite=${KERNEL_SUITE:-trixie}
mkdir -p "$1"
top=$(cd "$1" && pwd)
root=$top/root

apt() {
    tool=$1 && shift
    "apt-$tool" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none \
        -o Dir::Etc::SourceList="$top/apt/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State="$top/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$top/apt" "$@"
}

download() {
    mkdir -p "$top/apt/lists/partial"
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -1)}
    [ -n "$mirror" ] || { echo "$0: set DEBIAN_MIRROR to a Debian mirror's address" >&2 && exit 2; }
    for name in "$suite" "$suite-backports"; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $name main"
    done > "$top/apt/sources.list"
    apt get update
    release=${KERNEL_RELEASE:-$(apt cache pkgnames linux-binary-unsigned- |
        sed -n 's/^linux-binary-unsigned-\([^-]*\)-arm64$/\1/p' | sort -V | tail -1)}
    version=$(apt cache show "linux-modules-$release-arm64" | sed -n 's/^Version: //p' | head -1)
    echo "Downloading Linux $release"
    cd "$top/apt"
    apt get download "linux-binary-unsigned-$release-arm64" "linux-modules-$release-arm64" \
        "linux-base-$release-arm64" "linux-headers-$release-arm64" "linux-kbuild-$release" \
        "linux-headers-$release-common" "linux-source-${release%.*}=$version" libc6 busybox-static
    for package in *.deb; do dpkg-deb -x "$package" "$root"; done
    cd "$top" && rm -rf apt
    tar -xf "$root"/usr/src/linux-source-*.tar.xz --strip-components=3 --wildcards \
        '*/drivers/accel/rocket'
    rm "$root"/usr/src/linux-source-*.tar.xz
}

arrange() {
    cd "$top"
    ln -sfn root/usr/lib/modules/*-arm64 modules
    ln -sfn root/usr/src/linux-headers-*-arm64 headers
    sed -i "s|\([= ]\)/usr/src|\1$root/usr/src|" headers/Makefile
    # The build's own tools are arm64 programs, for a newer C library than this machine may have.
    ln -sfn usr/lib "$root/lib"
    scripts=$(cd headers/scripts && pwd -P)
    mv "$scripts/basic/fixdep" "$scripts/basic/fixdep.real-lsb-64"
    for tool in basic/fixdep mod/modpost; do
        printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s.real-lsb-64" "$@"\n' "$root" "$scripts/$tool" \
            > "$scripts/$tool"
        chmod +x "$scripts/$tool"
    done
    mkdir -p busybox/bin
    cp "$root/usr/bin/busybox" busybox/bin
    for name in $(qemu-aarch64 busybox/bin/busybox --list | grep -vx busybox); do
        ln -sf busybox "busybox/bin/$name"
    done
    ln -sf modules/vmlinuz.unsigned Image
}

# Without the options that only Debian's own compiler and tools know.
build() {
    make -s -j"$(nproc)" -C "$top/headers" M="$top/rocket" CC=aarch64-linux-gnu-gcc \
        CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= CONFIG_DEBUG_INFO_BTF_MODULES= CONFIG_DEBUG_INFO= \
        CONFIG_DRM_ACCEL_ROCKET=m modules
}

if [ ! -e "$top/Image" ]; then
    (download)
    (arrange)
fi
[ -e "$top/rocket.ko" ] || { build && cp "$top/rocket/rocket.ko" "$top"; }
