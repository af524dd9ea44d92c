#!/bin/sh
# Compiles the client alone into OUTDIR (./target/classes by default) and packs OUTDIR/fahao-client.jar.
# Needs only a JDK, 8 or later. With 17 or later, the jar also holds `Decoded` as a record.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/target/classes}

compile() { javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -Xlint:all,-options -Werror "$@"; }

set -- --release 8
javac "$@" -version >/dev/null 2>&1 || set --
mkdir -p "$out/META-INF"
compile "$@" -d "$out" "$here"/client/src/main/java/fahao/*/*.java
if javac --release 17 -version >/dev/null 2>&1; then
    compile --release 17 -d "$out/META-INF/versions/17" "$here"/client/src/main/java17/fahao/*/*.java
fi
echo 'Multi-Release: true' >"$out/META-INF/MANIFEST.MF"
jar cfm "$out/fahao-client.jar" "$out/META-INF/MANIFEST.MF" -C "$out" fahao -C "$out" META-INF
