#!/bin/sh
# Makes a small Linux image in build/linux from two Debian packages. It needs no root: apt
# reads the system's sources, but keeps its lists in a temporary folder, and installs nothing.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
out=$here/../../build/linux
if ! command -v apt-get >/dev/null; then
    echo "This recipe needs Debian's apt. Elsewhere, put vmlinuz, System.map and initrd in $out." >&2
    exit 3
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
cd "$work"

mkdir -p lists/partial cache packages root/bin root/dev root/proc
apt() {
    tool=apt-$1
    shift
    "$tool" -q -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" \
        -o APT::Architecture=amd64 -o APT::Sandbox::User="$(id -un)" "$@"
}
apt get update
kernel=$(apt cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: \(linux-image-.*\)/\1/p')
if [ -z "$kernel" ]; then
    echo "apt knows no linux-image-cloud-amd64. This recipe needs Debian's package sources." >&2
    exit 3
fi
apt get download "$kernel" busybox-static
for package in *.deb; do
    dpkg-deb -x "$package" packages
done

cp "$(find packages -type f -name busybox -path '*bin/*')" root/bin/busybox
install -m 755 "$here/init" root/init
(cd root && find . | sort | bin/busybox cpio -o -H newc -R 0:0) >initrd

cp packages/boot/vmlinuz-* vmlinuz

# Debian ships the symbols only with a very large package, so the kernel is asked for them.
list='busybox mount -t proc proc /proc; busybox gzip </proc/kallsyms | busybox base64'
timeout 600 "${RINGPRINT_QEMU:-qemu-system-x86_64}" -nodefaults -display none -no-reboot -m 128M \
    -serial file:symbols -kernel vmlinuz -initrd initrd -append "console=ttyS0 nokaslr loglevel=0 \
    rdinit=/bin/busybox -- sh -c \"$list; busybox sleep 1; busybox reboot -f\""
tr -d '\r' <symbols | grep -a '^[A-Za-z0-9+/=]*$' | base64 -d | gzip -d >System.map

mkdir -p "$out"
cp vmlinuz System.map initrd "$out"
echo "Wrote vmlinuz, System.map and initrd to $out, from $kernel."
