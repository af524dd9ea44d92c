#!/usr/bin/env bash
# Installs the package, and what its tests need, in the virtual environment target/python.
# Usage: clients/python/install.sh [--tools | --release]
#   --tools    only the linters and frameworks
#   --release  the wheel that users get, in place of a debug one that reuses the workspace's build
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=$PWD/target/python
if ! cmp -s clients/python/requirements-test.txt "$venv/requirements.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r clients/python/requirements-test.txt
    cp clients/python/requirements-test.txt "$venv/requirements.txt"
fi

install=("$venv/bin/pip" install --quiet --disable-pip-version-check --force-reinstall ./clients/python)
case ${1:-} in
    --tools) ;;
    --release) "${install[@]}" ;;
    "")
        PATH=$venv/bin:$PATH MATURIN_PEP517_ARGS=--profile=dev CARGO=$PWD/clients/python/tests/workspace-cargo.sh \
            "${install[@]}" --no-build-isolation
        ;;
    *) echo "usage: $0 [--tools | --release]" >&2 && exit 2 ;;
esac
