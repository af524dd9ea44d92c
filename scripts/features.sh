#!/usr/bin/env bash
# Lints each crate that has cargo features with none of them, and with each alone. A build of the whole workspace
# turns on all that any crate asks for, which hides a feature that forgets what it needs.
# Usage: scripts/features.sh
set -euo pipefail
cd "$(dirname "$0")/.."

# A feature that begins with __ is not for direct use.
cases=$(cargo metadata --locked --no-deps --format-version 1 | jq -r '
    .packages[] | .name as $crate | [.features | keys[] | select(startswith("__") | not)]
    | select(length > 0) | "\($crate) \("", .[])"')

while read -r crate feature; do
    echo "$crate with ${feature:-no feature}"
    cargo clippy --quiet --locked --package "$crate" --no-default-features --features "$feature" -- -D warnings
done <<<"$cases"
