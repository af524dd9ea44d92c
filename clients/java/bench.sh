#!/bin/sh
# Runs the JMH benchmarks beside CosId, Hutool and MyBatis-Plus. benchmarks/…/Compare.java says what it prints.
set -eu
[ -x "${1:-}" ] || { echo "usage: $0 PATH_TO_FAHAO_BINARY" >&2; exit 2; }
binary=$(realpath "$1")
cd "$(dirname "$0")"

mvn --batch-mode --quiet -Dquick -Pbenchmarks --projects benchmarks --also-make package >&2
exec java -cp 'benchmarks/target/classes:benchmarks/target/dependency/*' -Dfahao.test.binary="$binary" \
    fahao.benchmarks.Compare
