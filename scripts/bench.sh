#!/bin/sh
# Measures fahao beside its peers, and rewrites the table and the chart in docs/performance.md.
#
#   scripts/bench.sh [--no-record] [GROUP…]
#
# It needs Linux with two cores, and wants a machine that is otherwise idle.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

missing=
for pair in redis-server:redis-server nginx:nginx wrk:wrk javac:default-jdk-headless taskset:util-linux; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
    sudo=
    [ "$(id -u)" = 0 ] || sudo="sudo -n"
    # shellcheck disable=SC2086 # Both are lists of words.
    if ! { $sudo apt-get update -q && $sudo apt-get install -qy --no-install-recommends $missing; }; then
        echo "error: install these Debian packages, or your system's equivalents:$missing" >&2
        exit 1
    fi
fi

# Built apart, so that the peers' features do not change the binary that is measured.
cargo build --release
exec cargo run --release -p fahao-bench --features full -- "$@"
