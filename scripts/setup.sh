#!/bin/sh
# Makes .venv with the pinned dependencies, and installs QEMU if it is missing.
# With --tests, adds the tools that the tests need. PYTHON chooses the interpreter.
set -eu
cd "$(dirname "$0")/.."

fail() {
    echo "setup: $*" >&2
    exit 3
}

have() {
    command -v "$1" >/dev/null 2>&1
}

run() {
    echo "+ $*" >&2
    "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        run "$@"
    elif have sudo; then
        run sudo "$@"
    else
        fail "there is no sudo here. As root, run this, then try again: $*"
    fi
}

# install WHAT APT DNF PACMAN BREW: the package's name for each manager.
install() {
    echo "setup: $1 is missing, so installing it." >&2
    if have apt-get; then
        # One unreachable source fails the update, though the package may be in another.
        as_root apt-get update -q || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$2"
    elif have dnf; then
        as_root dnf install -y "$3"
    elif have pacman; then
        as_root pacman -S --needed --noconfirm "$4"
    elif have brew; then
        run brew install "$5"
    else
        fail "found none of apt-get, dnf, pacman and brew. Install $1, then try again."
    fi || fail "could not install $1. Install it by hand, then try again."
}

# Ubuntu's package is a stub for a snap, and Homebrew has none. There Playwright fetches its own.
install_chromium() {
    if have apt-get && is_ubuntu; then
        as_root .venv/bin/python -m playwright install-deps chromium
    elif have apt-get || have dnf || have pacman; then
        install Chromium chromium chromium chromium none
        return
    fi
    run .venv/bin/python -m playwright install --no-shell chromium ||
        fail "Playwright could not fetch Chromium. Install it or Google Chrome, then try again."
}

is_ubuntu() {
    case "$(cat /etc/os-release 2>/dev/null)" in *ubuntu*) ;; *) return 1 ;; esac
}

is_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

find_python() {
    if [ -n "${PYTHON:-}" ]; then
        set -- "$PYTHON"
    else
        set -- python3 python3.13 python3.12 python3.11 python3.14 python
    fi
    for python in "$@"; do
        if is_recent "$python"; then
            echo "$python"
            return
        fi
    done
    found=$("$1" --version 2>/dev/null) || found="not installed"
    fail "ringprint needs Python 3.11 or later, and $1 is $found." \
        "Install a later one, and name it if need be: make PYTHON=python3.12"
}

make_venv() {
    if [ -x .venv/bin/pip ] && is_recent .venv/bin/python; then
        return
    fi
    python=$(find_python)
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        install "Python's venv module" python3-venv python3-pip python-pip python
    fi
    run "$python" -m venv --clear .venv || fail "could not make .venv with $python."
}

# install_python STAMP REQUIREMENT: does nothing while the pins and the folder stay the same.
install_python() {
    wanted=$({ pwd -P && cat pyproject.toml constraints.txt; } | cksum)
    if [ "$(cat ".venv/$1" 2>/dev/null)" != "$wanted" ]; then
        run .venv/bin/python -m pip install -q --disable-pip-version-check --no-compile \
            -c constraints.txt -e "$2" || fail "pip could not install the dependencies."
        .venv/bin/python -m compileall -q -j 0 .venv/lib >/dev/null || true # pip uses one core
        echo "$wanted" >".venv/$1"
    fi
}

make_venv
if [ "${1:-}" = --tests ]; then
    install_python installed-for-tests '.[dev]'
    have cc || install "a C compiler" gcc gcc gcc gcc
    # Debian's gcc only recommends the headers of its C library.
    if have dpkg-query && ! dpkg-query -s libc6-dev >/dev/null 2>&1; then
        install "libc's headers" libc6-dev glibc-devel glibc gcc
    fi
    have gdb || install gdb gdb gdb gdb gdb
    have dot || install Graphviz graphviz graphviz graphviz graphviz
    .venv/bin/python -m playwright --version >/dev/null 2>&1 ||
        install "libatomic, which Playwright needs," libatomic1 libatomic gcc-libs gcc
    .venv/bin/python tests/support/browsers.py >/dev/null || install_chromium
else
    install_python installed .
fi
if [ -z "${RINGPRINT_QEMU:-}" ] && ! have qemu-system-x86_64; then
    install QEMU qemu-system-x86 qemu-system-x86-core qemu-system-x86 qemu
fi
# As pip does for a wheel. Where Python may not write bytecode itself, this spares every command.
.venv/bin/python -m compileall -q harness >/dev/null || true
