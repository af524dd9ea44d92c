#!/usr/bin/env bash
# Every check: formatting, linters, and the tests against real databases, clients and a browser.
# Usage: scripts/test.sh [STEP...]    Steps: packages lint licences rust java go python console deploy features
# With no step it runs all but `features`, which is slow, and needed only after a change to a cargo feature.
set -euo pipefail
cd "$(dirname "$0")/.."

binary=$PWD/target/debug/fahao
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-${CI:+0}}
[[ -n $CARGO_INCREMENTAL ]] || unset CARGO_INCREMENTAL
# Where `packages` puts what the machine lacks.
PATH=$PWD/target/conda/go/bin:$PWD/target/conda/node/bin:$PATH

packages() {
    local wanted
    mapfile -t wanted < <(grep -v '^#' scripts/packages.txt)
    scripts/install.sh "${wanted[@]}"
    # Debian 12's Go and Node.js are too old. `command` skips the step that is also called go.
    [[ $(command go env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) && ${BASH_REMATCH[1]} -ge 24 ]] || {
        scripts/conda.sh go 'go-nocgo>=1.24'
        # The race detector needs cgo, which that build leaves off.
        printf '\nCGO_ENABLED=1\nCC=gcc\n' >>target/conda/go/go/go.env
    }
    [[ $(type -P npm) && $(node --version) =~ ^v([0-9]+) && ${BASH_REMATCH[1]} -ge 20 ]] ||
        scripts/conda.sh node 'nodejs=20'
}

lint() {
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
    RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --all-features --no-deps
    git ls-files -z '*.sh' .ci/run deploy/debian/p* | xargs -0 shellcheck
    command go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
    clients/python/install.sh --tools
    git ls-files -z '*.py' '*.pyi' | xargs -0 target/python/bin/ruff check
    target/python/bin/ruff format --check clients/python
    target/python/bin/mypy clients/python/python
}

licences() { scripts/licences.sh; }

rust() {
    # One test runs clients in every language.
    clients/python/install.sh
    # The tests that need another program are marked as ignored, so that plain `cargo test` passes without.
    # Most of them wait on leases and time limits, so two share a core.
    cargo test --locked --workspace --no-fail-fast -- --include-ignored --test-threads $((2 * $(nproc)))
    # Those nodes took io_uring where it is allowed. The server's tests run again, as built, on the other driver.
    local tests
    tests=$(cargo test --locked --workspace --no-run --message-format json |
        jq -r 'select(.executable and (.target.src_path | endswith("server/tests/it/main.rs"))).executable')
    (cd crates/server && FAHAO_IO=epoll "$tests" --include-ignored --test-threads $((2 * $(nproc))))
}

java() {
    scripts/install.sh default-jdk-headless mariadb-server maven
    clients/java/test.sh "$binary"
}

go() { clients/go/test.sh "$binary"; }

python() { clients/python/test.sh "$binary"; }

console() { tests/console/run.sh "$binary"; }

deploy() { deploy/check.sh "$binary"; }

features() { scripts/features.sh; }

steps=("$@")
((${#steps[@]})) || steps=(packages lint licences rust java go python console deploy)
for step in "${steps[@]}"; do
    echo "== $step, at ${SECONDS}s"
    case $step in
        packages | lint | licences | rust | java | go | python | console | deploy | features) "$step" ;;
        *) echo "no such step: $step" >&2 && exit 2 ;;
    esac
done
echo "== all passed in ${SECONDS}s"
