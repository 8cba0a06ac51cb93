#!/bin/bash
# Runs this project's Windows job under Wine, in a Debian trixie root. See docs/development/wine.md.
#
#   run.sh FOLDER                  prepare, snapshot, then job
#   run.sh FOLDER prepare          make the root, with Wine and the Windows builds of Python, git, bash and GCC
#   run.sh FOLDER snapshot         copy this checkout, with its edits, to C:\relbot
#   run.sh FOLDER job              run the steps of the job `windows` in .github/workflows/ci.yml
#   run.sh FOLDER wine COMMAND     run a Windows program in C:\relbot
#
# Needs root, mmdebstrap, bwrap and micromamba. PYTHON names a Python that has relbot's dependencies.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
folder=$(realpath -m "${1:?Give a folder with 4 GB free.}")
root=$folder/debian
drive=$root/srv/wine/drive_c
shift

workflow() {
    "${PYTHON:-$checkout/.venv/bin/python}" "$here/job.py" "$checkout/.github/workflows/ci.yml" "$@"
}

# The mounts and processes are private to the command, so Wine's server ends with it.
enter() {
    local settings=()
    for name in PIP_INDEX_URL http_proxy https_proxy no_proxy; do
        [ -z "${!name:-}" ] || settings+=("$name=${!name}")
    done
    bwrap --bind "$root" / --dev /dev --proc /proc --unshare-pid --die-with-parent --chdir /srv \
        env -i HOME=/root LANG=C.UTF-8 PATH=/usr/bin:/usr/sbin XDG_RUNTIME_DIR=/run \
        WINEPREFIX=/srv/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;ucrtbase=n,b' "${settings[@]}" "$@"
}

wine() {
    local path='C:\Python;C:\Python\Scripts;C:\Git;C:\msys\Library\usr\bin;C:\mingw\Library\mingw-w64\bin'
    # Wine's own services start first, or they would hold the pipe open. Python wants pipes, not files.
    # shellcheck disable=SC2016  # the inner shell expands these
    enter WINEPATH="$path" {SSL_CERT_FILE,PIP_CERT,REQUESTS_CA_BUNDLE}='C:\trusted.crt' PIP_COMPILE=0 \
        bash -o pipefail -c '
            cd /srv/wine/drive_c/relbot && wineserver -p && wine cmd /c exit </dev/null >/dev/null 2>&1
            : | wine "$@" 2>&1 | cat' wine "$@"
}

conda() {
    local prefix=$drive/$1
    shift
    [ ! -d "$prefix/conda-meta" ] || return 0
    CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet --prefix "$prefix" --platform win-64 \
        --override-channels --channel conda-forge "$@"
}

prepare() {
    local mirror python
    # shellcheck disable=SC2016  # apt's own placeholder
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    : "${mirror:?The apt sources name no Debian mirror, or apt-get update has not run.}"
    python=$(workflow python)
    mkdir -p "$folder"
    [ -d "$root/usr" ] || mmdebstrap --variant=apt \
        --include=wine,wine64,ca-certificates,gcc-mingw-w64-x86-64-win32,libz-mingw-w64-dev,make,xz-utils \
        --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='APT::Install-Recommends "false"' \
        trixie "$root" "$mirror"
    cp /etc/resolv.conf /etc/hosts "$root/etc/"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"  # Wine fills Windows' store from it, for pip
    echo "deb-src $mirror trixie main" > "$root/etc/apt/sources.list.d/src.list"
    [ -d "$drive" ] || enter sh -c 'wineboot --init && wineserver --wait'
    cp /etc/ssl/certs/ca-certificates.crt "$drive/trusted.crt"
    [ -f "$drive/Git/git.exe" ] || enter bash -s /srv/wine/drive_c/Git < "$here/build_git.sh"
    conda msys m2-bash
    conda mingw m2w64-gcc
    conda Python "python=$python"
    rm -rf "${drive:?}"/Python/{lib,bin}  # pip, put where Linux has it; `lib` would hide `Lib`
    cp "$drive/Python/ucrtbase.dll" "$drive/windows/system32/"  # Microsoft's: Wine's lacks what numpy calls
    mkdir -p "$drive"/{relbot,msys/Library/{home/root,tmp}}
    wine python -m ensurepip --default-pip
}

snapshot() {
    rm -rf "${drive:?}/relbot"
    git clone --quiet "$checkout" "$drive/relbot"
    git -C "$checkout" ls-files -z --modified --others --exclude-standard \
        | tar -C "$checkout" -c --null --ignore-failed-read -T - | tar -C "$drive/relbot" -x
}

job() {
    local listed steps
    listed=$(workflow steps)
    mapfile -t steps <<< "$listed"
    for step in "${steps[@]}"; do
        echo "== $step"
        # MSYS2's bash cannot fork under Wine. Given one command, it has no need to.
        wine bash --noprofile --norc -c "$step"
    done
    echo "The Windows job's ${#steps[@]} steps passed under Wine."
}

case ${1:-all} in
    all) prepare; snapshot; job ;;
    prepare | snapshot | job | wine) "$@" ;;
    *) echo "There is no step '$1'. The top of $0 lists them." >&2; exit 2 ;;
esac
