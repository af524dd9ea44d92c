#!/bin/sh
# Times trend IDs beside AtomicLong.incrementAndGet, and prints `case<TAB>fahao ns<TAB>peer ns`.
set -eu
[ -x "${1:-}" ] || { echo "usage: $0 PATH_TO_FAHAO_BINARY" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$here/build.sh" "$work"
javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror -cp "$work" -d "$work" \
    "$here/src/test/java/fahao/client/Bench.java" "$here/src/test/java/fahao/client/Node.java"
java -cp "$work" -Dfahao.binary="$(realpath "$1")" -Djava.io.tmpdir="$work" fahao.client.Bench
