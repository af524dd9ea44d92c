#!/bin/sh
# Compiles the client into OUTDIR (./target/classes by default) and packs OUTDIR/fahao-client.jar. Needs only a JDK.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/target/classes}

mkdir -p "$out"
javac -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8 -Xlint:all -Werror -d "$out" \
    "$here"/src/main/java/fahao/*/*.java
jar --create --file "$out/fahao-client.jar" -C "$out" fahao
