#!/usr/bin/env bash
# Measures the release wheel beside uuid.uuid4() and redis-py. It needs redis-server, and wants an idle machine.
# Usage: clients/python/bench.sh PATH_TO_FAHAO_BINARY
set -euo pipefail
[[ -x ${1:-} ]] || { echo "usage: $0 PATH_TO_FAHAO_BINARY" >&2 && exit 2; }
here=$(dirname "$0")
"$here/install.sh" --release
FAHAO_BINARY=$(realpath "$1") exec "$here/../../target/python/bin/python" "$here/tests/bench.py"
