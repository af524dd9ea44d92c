#!/bin/sh
# Lints all the Java code, then tests the client against real servers. Needs Debian's junit5 and checkstyle.
# Further arguments go to JUnit's console launcher, such as `-n '.*TrendTest'`.
set -eu
[ -x "${1:-}" ] || { echo "usage: $0 PATH_TO_FAHAO_BINARY" >&2; exit 2; }
binary=$(realpath "$1")
shift
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

path=$work/fahao-client.jar:$work/tests
for jar in /usr/share/java/junit-jupiter-api.jar /usr/share/java/junit-jupiter-engine.jar \
    /usr/share/java/junit-platform-commons.jar /usr/share/java/junit-platform-console.jar \
    /usr/share/java/junit-platform-engine.jar /usr/share/java/junit-platform-launcher.jar \
    /usr/share/java/junit-platform-reporting.jar /usr/share/java/opentest4j-reporting-*.jar \
    /usr/share/java/opentest4j.jar /usr/share/java/apiguardian-api.jar /usr/share/java/picocli.jar; do
    path=$path:$jar
done

JAVA_ARGS=-XX:TieredStopAtLevel=1 checkstyle -c "$here/checkstyle.xml" "$here/src"
"$here/build.sh" "$work"
mkdir "$work/tests"
# Debian's jars name others in their manifests that need not be installed.
javac -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8 -Xlint:all,-path -Werror -cp "$path" -d "$work/tests" \
    "$here"/src/test/java/fahao/*/*.java

status=0
(cd "$here" && java -cp "$path" -Dfahao.binary="$binary" -Djava.io.tmpdir="$work" \
    -Djava.util.logging.config.file=/dev/null \
    org.junit.platform.console.ConsoleLauncher --scan-classpath "$work/tests" --fail-if-no-tests \
    --disable-banner --disable-ansi-colors "$@") >"$work/log" 2>&1 || status=$?
cat "$work/log"
awk '/^\[.* tests successful/ { passed = $2 } /^\[.* (tests|containers) (failed|aborted|skipped)/ { failed += $2 }
     END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 }' "$work/log"
exit "$status"
