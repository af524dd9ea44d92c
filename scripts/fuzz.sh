#!/usr/bin/env bash
# Fuzzes fahao's parsers with libFuzzer, on stable Rust. Needs a C++ compiler.
# Usage: scripts/fuzz.sh [SECONDS_EACH [TARGET...]]
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60}
targets=("${@:2}")
((${#targets[@]})) || targets=(resp layout format id records files link resp-node http-node grpc-node)

host=$(rustc --print host-tuple)
coverage=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
# Naming the target keeps the coverage hooks out of build scripts.
RUSTFLAGS="${coverage[*]} -Copt-level=1" \
    cargo build -p fahao-fuzz --features libfuzzer --target "$host" --target-dir target/fuzz

failed=0
for target in "${targets[@]}"; do
    corpus=target/fuzz/corpus/$target
    mkdir -p "$corpus"
    # The simulated machines keep each other alive, so a long run grows: the memory limit is off.
    if FUZZ_TARGET=$target FUZZ_CORPUS=$corpus "target/fuzz/$host/debug/fuzz" "$corpus" -max_total_time="$seconds" \
        -timeout=20 -max_len=2048 -rss_limit_mb=0 -malloc_limit_mb=512 -artifact_prefix="$corpus-" >"$corpus.log" 2>&1; then
        echo "$target: $(tail -n 1 "$corpus.log")"
    else
        echo "$target: FAILED, see $corpus.log"
        failed=1
    fi
done
exit "$failed"
