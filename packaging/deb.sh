#!/bin/sh
# Makes BUILD/rkre_VERSION_ARCH.deb from the tree that `make deb` installed in BUILD/deb/root.
set -eu
version=$2
arch=$(dpkg --print-architecture)
cd "$1/deb"

strip --strip-unneeded root/usr/bin/rkre "root/usr/lib/librkre.so.$version"
gzip -9n root/usr/share/man/man1/rkre.1
mv root/usr/share/doc/rkre/LICENSE root/usr/share/doc/rkre/copyright

# dpkg-shlibdeps wants to be in a source package.
mkdir -p debian root/DEBIAN
: > debian/control
depends=$(dpkg-shlibdeps -O root/usr/bin/rkre "root/usr/lib/librkre.so.$version" 2> shlibdeps.log) ||
    { cat shlibdeps.log >&2 && exit 1; }
case $arch in
arm64 | armhf) recommends=python3-numpy ;;
*) recommends='python3-numpy, qemu-user, libstdc++6-armhf-cross, libstdc++6-arm64-cross' ;;
esac

cat > root/DEBIAN/control << END
Package: rkre
Version: $version
Architecture: $arch
Maintainer: The rkre contributors
Section: devel
Priority: optional
Installed-Size: $(du -sk root/usr | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Recommends: $recommends
Description: reverse-engineering toolkit for the Rockchip NPU
 Records, decodes, checks, generates and replays the register commands of the
 RK3588, RK3576 and RK3566/8 NPU, on a board or on a software model.
END
echo 'activate-noawait ldconfig' > root/DEBIAN/triggers
chmod -R go=u-w root
dpkg-deb --root-owner-group --build root "../rkre_${version}_$arch.deb" > /dev/null
echo "Made $1/rkre_${version}_$arch.deb"
