#!/usr/bin/env bash
# Builds and tests the Java modules against a real server. Needs JDK 17 or later, Maven and MariaDB.
# Usage: test.sh PATH_TO_FAHAO_BINARY [RUN]
#   (none)        Checkstyle, the jars, and every module's tests; the starter on Spring Boot 2.7, the shop on 4
#   boot3, boot4  the starter's tests on that Spring Boot
#   java8         every test but the shop's on Java 8, from JAVA8_HOME or else from conda-forge
#   pods          100 clients on 16 worker numbers, while nodes are killed
set -euo pipefail
[[ -x ${1:-} ]] || { sed -n '3,7s/^# //p' "$0" >&2; exit 2; }
binary=$(realpath "$1")
cd "$(dirname "$0")"

maven() { mvn --batch-mode --no-transfer-progress -Dfahao.binary="$binary" "$@"; }
only() { maven --projects "$1" --also-make -Dtest="$2" -Dsurefire.failIfNoSpecifiedTests=false "${@:3}" test; }

case ${2:-} in
    '') maven --threads 2 verify ;;
    boot3 | boot4)
        # Its classes were compiled against another release.
        rm -rf spring-boot-checks/target
        trap 'rm -rf spring-boot-checks/target/test-classes spring-boot-checks/target/maven-status' EXIT
        only spring-boot-checks 'checks/*Test' -P"$2"
        ;;
    java8)
        home=${JAVA8_HOME:-$PWD/target/java8}
        [[ -x $home/bin/java ]] || micromamba create --yes --quiet --prefix "$home" --channel conda-forge openjdk=8
        "$home/bin/java" -version 2>&1 | grep '"1\.8\.'
        maven --projects '!examples/shop' -Djvm="$home/bin/java" test
        ;;
    pods)
        only client Pods
        grep ' IDs, ' client/target/surefire-reports/fahao.client.Pods-output.txt
        ;;
    *) echo "no such run: $2" >&2 && exit 2 ;;
esac
