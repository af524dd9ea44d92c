#!/usr/bin/env bash
# Prints the licences of the crates that are compiled into a package, which most of them ask to be passed on.
# Usage: scripts/notices.sh PACKAGE
set -euo pipefail
cd "$(dirname "$0")/.."

used=$(cargo tree --locked --package "$1" --edges normal,no-proc-macro --prefix none | cut -d ' ' -f 1,2 | sort -u)
echo "This software includes the Rust standard library (MIT OR Apache-2.0) and the crates below."
cargo metadata --locked --format-version 1 | jq -r --arg used "$used" '
    .packages[] | select(.source and ("\(.name) v\(.version)" | IN($used | split("\n")[])))
    | [(.manifest_path | rtrimstr("/Cargo.toml")), "\(.name) \(.version): \(.license)"] | @tsv' |
    while IFS=$'\t' read -r folder heading; do
        printf '\n==== %s\n\n' "$heading"
        find "$folder" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|copyright\|notice\)[^/]*' -print0 |
            sort -z | xargs -0 -r cat
    done
