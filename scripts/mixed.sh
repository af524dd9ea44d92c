#!/usr/bin/env bash
# Runs the released commit and this checkout in one cluster, on each of the six stores: rolling forward, rolling
# back, `fahao upgrade`, and the released Rust and Java clients. It needs this repository's history.
# Usage: scripts/mixed.sh [STORE...]    Stores: sqlite mysql postgres redis etcd zookeeper
set -euo pipefail
cd "$(dirname "$0")/.."

commit=8926c8ffc0809962b2d533c604746432480c5c9b
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
released=$target/released/$commit

stores=(sqlite mysql postgres redis etcd zookeeper)
for store in "$@"; do
    [[ " ${stores[*]} " == *" $store "* ]] || { echo "no such store: $store. Use any of: ${stores[*]}" >&2 && exit 2; }
done
filters=(mixed::)
for store in "${stores[@]}"; do
    (($# == 0)) || [[ " $* " == *" $store "* ]] || filters+=(--skip "::$store")
done

if [[ ! -d $released ]] && ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "This checkout lacks the released commit, $commit. In a shallow clone, run: git fetch --unshallow" >&2
    exit 1
fi

scripts/test.sh packages >/dev/null

# With `--workspace`, dependencies have the features that scripts/test.sh compiles them with.
tests=(cargo test --locked --workspace --features fahao-cli/__mixed --test it)
echo "== building this checkout, at ${SECONDS}s"
listed=$("${tests[@]}" --quiet -- --list "${filters[@]}")
# A filter that matched nothing would pass.
[[ $listed == *mixed::* ]] || { echo "the tests of crates/cli/tests/it/mixed were not built" >&2 && exit 1; }

echo "== building the release, at ${SECONDS}s"
if [[ ! -d $released ]]; then
    rm -rf "$released.draft"
    mkdir -p "$released.draft/target/debug"
    git archive "$commit" | tar -x -C "$released.draft"
    # The two builds cannot share a folder: fahao's crates have the same names and versions in both, so cargo
    # could take one's for the other's. A copy of the other crates is safe, since a published version is fixed.
    tar -c -C "$target/debug" --exclude '*fahao*' --exclude 'it-*' .fingerprint build deps --format posix |
        tar -x -C "$released.draft/target/debug"
    mv "$released.draft" "$released"
fi
rm -rf "$released/crates/released"
cp -pR crates/released "$released/crates/"
# The example is built so that dependencies get the features of a test build, and the copies fit.
(cd "$released" && CARGO_INCREMENTAL=0 cargo build --target-dir target --workspace \
    --bin fahao --bin fahao-released --example blocking)
"$released/clients/java/build.sh"

echo "== testing, at ${SECONDS}s"
FAHAO_RELEASED=$released "${tests[@]}" -- --include-ignored --nocapture --test-threads 1 "${filters[@]}"
echo "== all passed in ${SECONDS}s"
