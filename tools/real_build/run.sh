#!/bin/bash
# Builds the real PyTorch 2.6.0 for gfx906 with relbot, in a Debian sid chroot. See docs/development/real-build.md.
#
#   run.sh FOLDER                  prepare, snapshot, then wheels 3.11
#   run.sh FOLDER prepare          make the chroot, with ROCm and the sources, and a bare root inside it
#   run.sh FOLDER snapshot         install this checkout's last commit and the override in it
#   run.sh FOLDER wheels PYTHON    build, inspect and verify, and then the next two
#   run.sh FOLDER deliver PYTHON   publish, and install in the bare root
#   run.sh FOLDER kernels PYTHON   run the checks and the operator gate there, on the null GPU
#   run.sh FOLDER vulkan           build for Vulkan, verify on Mesa's software driver, publish and install
#   run.sh FOLDER companions       vision and audio for the CPU, against the package index's torch
#   run.sh FOLDER enter COMMAND    run a command in the chroot, from the maintainer's repository
#
# Needs root and mmdebstrap. PYTHON311 and PYTHON312 name Pythons that have their own prefix (pyenv's, uv's).
set -euo pipefail
here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
folder=$(realpath -m "${1:?Give a folder with 30 GB free.}")
root=$folder/sid
bare=$root/srv/bare  # a downloader's machine: no ROCm, and none of the build's libraries
shift

prefix_of() {
    local prefix
    prefix=$("$1" -c 'import sys; print(sys.base_prefix)') || prefix=/usr
    [ "$prefix" != /usr ] || { echo "$1 will not do: set PYTHON311 and PYTHON312." >&2; exit 2; }
    echo "$prefix"
}

# The mounts are private to the command, and go when it ends.
enter() {
    local python311 python312 settings=()
    python311=$(prefix_of "${PYTHON311:-python3.11}")
    python312=$(prefix_of "${PYTHON312:-python3.12}")
    for name in PIP_INDEX_URL http_proxy https_proxy no_proxy; do
        [ -z "${!name:-}" ] || settings+=("$name=${!name}")
    done
    mkdir -p {"$root","$bare"}/opt/python/{3.11,3.12} "$root/srv/wheels"
    # shellcheck disable=SC2016  # the inner shell expands these
    unshare --mount bash -ec '
        for root in "$0" "$0/srv/bare"; do
            mount -t proc proc "$root/proc"
            mount --rbind /dev "$root/dev"
            mount --bind -o ro "$1" "$root/opt/python/3.11"
            mount --bind -o ro "$2" "$root/opt/python/3.12"
        done
        shift 2
        exec chroot "$0" env -i -C /srv/wheels "$@"' "$root" "$python311" "$python312" \
        HOME=/root LANG=C.UTF-8 PATH=/opt/relbot/bin:/opt/python/3.11/bin:/opt/python/3.12/bin:/usr/bin:/usr/sbin \
        {SSL_CERT_FILE,PIP_CERT,REQUESTS_CA_BUNDLE}=/etc/ssl/certs/ca-certificates.crt "${settings[@]}" "$@"
}

bootstrap() {
    [ -d "$1/usr" ] || mmdebstrap --variant=apt --include="$3" \
        --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='APT::Install-Recommends "false"' sid "$1" "$2"
    cp /etc/resolv.conf /etc/hosts "$1/etc/"
}

prepare() {
    local mirror
    # shellcheck disable=SC2016  # apt's own placeholder
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    : "${mirror:?The apt sources name no Debian mirror, or apt-get update has not run.}"
    mkdir -p "$folder"
    bootstrap "$root" "$mirror" ca-certificates
    bootstrap "$bare" "$mirror" ca-certificates,libffi8  # what Python itself needs
    printf '/opt/python/%s/lib\n' 3.11 3.12 > "$bare/etc/ld.so.conf.d/python.conf"
    # sid has ROCm; trixie has the sources, and the pybind11 of their day.
    printf '%s trixie main\n' {deb,deb-src}" $mirror" > "$root/etc/apt/sources.list.d/trixie-src.list"
    cp "$here/prepare.sh" "$root/srv/"
    enter bash /srv/prepare.sh
    enter chroot /srv/bare ldconfig
    for system in "$root" "$bare"; do cp /etc/ssl/certs/ca-certificates.crt "$system/etc/ssl/certs/"; done
}

# A copy, so that work in the checkout cannot break a run that takes hours.
snapshot() {
    rm -rf "$root"/opt/relbot/src "$root"/opt/toolchain "$root"/srv/wheels/{.github,recipes,patches,files}
    mkdir -p "$root"/opt/relbot/{src,bin} "$root/srv/wheels"
    git -C "$checkout" archive HEAD | tar -x -C "$root/opt/relbot/src"
    cp -a "$root"/opt/relbot/src/tools/real_build/toolchain "$root/opt/"
    cp -a "$root"/opt/relbot/src/tools/real_build/{.github,recipes,patches,files} "$root/srv/wheels/"
    [ -d "$root/opt/relbot/venv" ] || enter python3.11 -m venv /opt/relbot/venv
    enter /opt/relbot/venv/bin/pip install --quiet --editable '/opt/relbot/src[test]'
    ln -sf ../venv/bin/relbot "$root/opt/relbot/bin/"
}

wheels() {
    local python=${1:?Give the Python: 3.11 or 3.12.}
    enter relbot build --arch gfx906 --python "$python" --torch 2.6.0 --out "dist/$python"
    enter bash -c "relbot inspect --arch gfx906 dist/$python/*.whl"
    enter relbot verify "dist/$python"
    deliver "$python"
    kernels "$python"
}

deliver() {
    enter PYTHONPATH=/opt/relbot/src /opt/relbot/venv/bin/python -m tools.real_build.deliver "dist/${1:?Give the Python.}"
}

kernels() {
    enter PYTHONPATH=/opt/relbot/src /opt/relbot/venv/bin/python -m tools.real_build.kernels "dist/${1:?Give the Python.}" "${@:2}"
}

vulkan() {
    enter relbot build --arch vulkan --python 3.11 --torch 2.6.0 --out dist/vulkan --work-dir /build-vulkan
    enter relbot verify dist/vulkan --work-dir /build-vulkan
    rm -rf "$root"/srv/wheels/dist/vulkan-{store,env}
    enter relbot publish dist/vulkan --store dist/vulkan-store
    enter python3.11 -m venv dist/vulkan-env
    enter relbot install --store dist/vulkan-store --arch vulkan --python dist/vulkan-env/bin/python --yes
    enter relbot doctor --check --python dist/vulkan-env/bin/python
}

companions() {
    RELBOT_REAL_SOURCES=$root/srv/git "${PYTHON:-$checkout/.venv/bin/python}" -m pytest -m slow -s \
        --basetemp "$folder/companions" "$checkout/tests/real/test_companions.py"
}

case ${1:-all} in
    all) prepare; snapshot; wheels 3.11 ;;
    prepare | snapshot | wheels | deliver | kernels | vulkan | companions | enter) "$@" ;;
    *) echo "There is no step '$1'. The top of $0 lists them." >&2; exit 2 ;;
esac
