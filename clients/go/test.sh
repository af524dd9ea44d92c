#!/usr/bin/env bash
# Lints the Go client, then tests it and its GORM example against real nodes, under the race detector.
# Usage: clients/go/test.sh PATH_TO_FAHAO_BINARY [FLAG...]    Flags go to `go test`, such as -count=20.
set -euo pipefail
[[ -x ${1:-} ]] || { echo "usage: $0 PATH_TO_FAHAO_BINARY [FLAG...]" >&2 && exit 2; }
FAHAO_BINARY=$(realpath "$1")
export FAHAO_BINARY
cd "$(dirname "$0")"

gofmt -d . | (! grep .)
# Unoptimized, the example's SQLite compiles several times sooner.
export CGO_CFLAGS=-O0
for module in . examples/gorm; do
    go -C $module vet -race ./...
    go -C $module test -race -count=1 "${@:2}" ./...
done
go -C bench vet -race ./...
