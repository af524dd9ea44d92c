#!/usr/bin/env bash
# Installs the package with pip, holds its stubs against it, and tests it against real nodes.
# Usage: clients/python/test.sh PATH_TO_FAHAO_BINARY [--release]
set -euo pipefail
[[ -x ${1:-} ]] || { echo "usage: $0 PATH_TO_FAHAO_BINARY [--release]" >&2 && exit 2; }
FAHAO_BINARY=$(realpath "$1")
export FAHAO_BINARY
cd "$(dirname "$0")"

./install.sh "${@:2}"
python=../../target/python/bin/python
MYPY_CACHE_DIR=../../target/mypy $python -m mypy.stubtest --mypy-config-file ../../mypy.ini fahao._native
$python -m pytest --quiet -p no:cacheprovider
