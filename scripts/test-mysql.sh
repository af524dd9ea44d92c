#!/usr/bin/env bash
# Runs tests against MySQL 8.4 in place of MariaDB. Debian has no MySQL, so it comes from conda-forge.
# Usage: scripts/test-mysql.sh [ARGUMENTS OF cargo test]    The default is the MySQL driver's tests.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -z ${FAHAO_TEST_MYSQL:-} ]]; then
    prefix=$PWD/target/mysql-8.4
    export FAHAO_TEST_MYSQL=$prefix/bin
    if [[ ! -x $FAHAO_TEST_MYSQL/mysqld ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "Install micromamba, or set FAHAO_TEST_MYSQL to a folder with mysqld, mysql and mysqldump 8.4." >&2
            exit 1
        fi
        micromamba create -q -y -p "$prefix" -c conda-forge mysql-server=8.4 mysql-client=8.4
    fi
fi

(($#)) || set -- -p fahao-drivers --all-features --test it -- --include-ignored mysql::
cargo test --locked "$@"
