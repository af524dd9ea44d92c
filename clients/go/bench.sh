#!/usr/bin/env bash
# Measures the Go client beside atomic.AddUint64 and bwmarrin/snowflake. It wants an idle machine.
# Usage: clients/go/bench.sh PATH_TO_FAHAO_BINARY
set -euo pipefail
[[ -x ${1:-} ]] || { echo "usage: $0 PATH_TO_FAHAO_BINARY" >&2 && exit 2; }
FAHAO_BINARY=$(realpath "$1") exec go -C "$(dirname "$0")/bench" test -bench . -benchtime 1x
