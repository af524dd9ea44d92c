#!/usr/bin/env bash
# Stands in for cargo while maturin builds a debug wheel. Built alone, the module's dependencies would have other
# features than under `cargo test --workspace`, and all be compiled again. Naming an example brings in those features.
set -euo pipefail
unset CARGO
[[ $1 == rustc ]] || exec cargo "$@"
exec cargo build --locked --workspace --lib --example blocking --message-format json-render-diagnostics
