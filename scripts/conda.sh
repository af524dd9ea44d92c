#!/usr/bin/env bash
# Installs packages from conda-forge in target/conda/NAME, unless they are there, and prints the folder of their programs.
# Usage: scripts/conda.sh NAME PACKAGE...
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=$PWD/target/conda/$1
shift
if [[ $(cat "$prefix/packages" 2>/dev/null) != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "This needs $*. Install micromamba, which will then fetch that from conda-forge." >&2
        exit 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --prefix "$prefix" --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/packages"
fi
echo "$prefix/bin"
