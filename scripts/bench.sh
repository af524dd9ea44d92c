#!/bin/sh
# Measures fahao beside its peers, and rewrites the table and the chart in docs/performance.md.
#
#   scripts/bench.sh [--no-record] [GROUP…]
#
# It needs Linux 6.1 with two cores, and wants a machine that is otherwise idle.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

missing=
for pair in redis-server:redis-server nginx:nginx redis-benchmark:redis-tools javac:default-jdk-headless mvn:maven taskset:util-linux \
    protoc:protobuf-compiler mariadbd:mariadb-server pg_lsclusters:postgresql; do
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

# Debian has neither of these. Each needs a folder of its own, since both install a `redis-server`.
for peer in redis-server=8 valkey-server=9; do
    folder=${CARGO_TARGET_DIR:-$PWD/target}/peers/${peer%=*}
    if [ ! -d "$folder" ] && ! micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$peer"; then
        echo "warning: the groups resp, http and keyed need micromamba, to install conda-forge's $peer" >&2
    fi
done

if ! cargo build --release --locked --manifest-path crates/bench/tsoracle/Cargo.toml \
    --target-dir "${CARGO_TARGET_DIR:-$PWD/target}/peers/tsoracle"; then
    echo "warning: the group timestamps needs tsoracle" >&2
fi

# Built apart, so that the peers' features do not change the binary that is measured.
cargo build --release
exec cargo run --release -p fahao-bench --features full -- "$@"
