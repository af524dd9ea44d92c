#!/bin/sh
# Compiles the client alone into OUTDIR (./target/classes by default) and packs OUTDIR/fahao-client.jar.
# Needs only a JDK, 8 or later.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/target/classes}

set -- --release 8
javac "$@" -version >/dev/null 2>&1 || set --
mkdir -p "$out"
javac -J-XX:TieredStopAtLevel=1 "$@" -encoding UTF-8 -Xlint:all,-options -Werror -d "$out" \
    "$here"/client/src/main/java/fahao/*/*.java
jar cf "$out/fahao-client.jar" -C "$out" fahao
