#!/usr/bin/env bash
# Installs the last commit's t2x and t2x-client in new environments outside the checkout, and runs the main job.
#
#   packaging/check_installs.sh [wheel] [sdist] [git]      (default: all three)
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
[ $# -gt 0 ] || set -- wheel sdist git

install() {
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/pip" install --quiet "$2"
    "$1/bin/pip" check
}

# Fails on a tracked file of a package that the environment lacks, such as a template or py.typed.
check_files() {
    local environment=$1 installed file
    installed=$("$environment/bin/python" -c 'import t2x; print(*t2x.__path__)')
    shift
    for file in $(git -C clone ls-files "$@" ':!*.sh'); do
        cmp "clone/$file" "$installed/$file"
    done
}

git clone --quiet "$here/.." clone
install builder build
# Each wheel is built from its sdist.
builder/bin/python -m build --outdir dist/whole clone >/dev/null
builder/bin/python -m build --outdir dist/client clone/packaging/t2x-client >/dev/null
du -k dist/*/*

for kind in "$@"; do
    case $kind in
        wheel) sources=(dist/whole/*.whl dist/client/*.whl) ;;
        sdist) sources=(dist/whole/*.tar.gz dist/client/*.tar.gz) ;;
        git) sources=("git+file://$work/clone" "git+file://$work/clone#subdirectory=packaging/t2x-client") ;;
        *) echo "Got $kind; expected wheel, sdist or git." >&2; exit 2 ;;
    esac
    install whole "${sources[0]}"
    install client "${sources[1]}"
    check_files whole signatures exporter client server cli beam
    check_files client signatures client cli beam
    bash "$here/main_job.sh" "$work/whole/bin" "$work/client/bin"
    rm -rf whole client
    echo "$kind: t2x and t2x-client work"
done
