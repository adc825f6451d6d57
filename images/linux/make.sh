#!/bin/sh
# Makes a small Linux image in build/linux from two Debian packages. It needs no root: ringprint
# fetches them with apt, and installs nothing.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
out=$here/../../build/linux
python=${1:-$here/../../.venv/bin/python} # any that has ringprint
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

mkdir -p "$work/root/bin" "$work/root/dev" "$work/root/proc"
"$python" "$here/fetch.py" "$work/vmlinuz" "$work/root/bin/busybox" || {
    echo "Without apt, put a vmlinuz, a System.map and an initrd of your own in $out." >&2
    exit 3
}
cd "$work"
chmod 755 root/bin/busybox
install -m 755 "$here/init" root/init
(cd root && find . | sort | bin/busybox cpio -o -H newc -R 0:0) >initrd

# Debian ships the symbols only with a very large package, so the kernel is asked for them.
list='busybox mount -t proc proc /proc; busybox gzip </proc/kallsyms | busybox base64'
timeout 600 "${RINGPRINT_QEMU:-qemu-system-x86_64}" -nodefaults -display none -no-reboot -m 128M \
    -serial file:symbols -kernel vmlinuz -initrd initrd -append "console=ttyS0 nokaslr loglevel=0 \
    rdinit=/bin/busybox -- sh -c \"$list; busybox sleep 1; busybox reboot -f\""
tr -d '\r' <symbols | grep -a '^[A-Za-z0-9+/=]*$' | base64 -d | gzip -d >System.map

mkdir -p "$out"
cp vmlinuz System.map initrd "$out"
echo "Wrote vmlinuz, System.map and initrd to $out."
