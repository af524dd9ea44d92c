#!/usr/bin/env bash
# Type-checks the libraries and the binary for other systems, and compiles their C. It links nothing and runs nothing.
# Usage: scripts/cross.sh [SYSTEM...]    Systems: macos windows arm    Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A rust_target=([macos]=aarch64-apple-darwin [windows]=x86_64-pc-windows-gnullvm [arm]=aarch64-unknown-linux-gnu)
declare -A zig_target=([macos]=aarch64-macos [windows]=x86_64-windows-gnu [arm]=aarch64-linux-gnu)

(($#)) || set -- macos windows arm
for system in "$@"; do
    [[ -v rust_target[$system] ]] || { echo "no such system: $system" >&2 && exit 2; }
done

# conda-forge lacks the compiled standard library for most targets, so that is checked from its source, which is an
# unstable feature of cargo. Zig is a C compiler that carries each system's headers.
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
tools=$(scripts/conda.sh cross "rust=$version" "rust-src=$version" zig=0.15)
export PATH=$tools:$PATH RUSTC_BOOTSTRAP=1 CRATE_CC_NO_DEFAULTS=1 TARGET_AR="zig ar"

for system in "$@"; do
    echo "== $system, at ${SECONDS}s"
    TARGET_CC="zig cc -target ${zig_target[$system]}" CARGO_BUILD_WARNINGS=deny \
        cargo check --locked --keep-going -Zbuild-std=std -Zwarnings --target "${rust_target[$system]}" --target-dir target/cross
done
echo "== all passed in ${SECONDS}s"
