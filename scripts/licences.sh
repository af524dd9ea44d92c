#!/usr/bin/env bash
# Checks that every Rust dependency, on any platform and with any feature, can be used under an allowed licence.
# Usage: scripts/licences.sh
set -euo pipefail
cd "$(dirname "$0")/.."

# SPDX names. Each is permissive, so that a program that embeds fahao takes on no duty to publish its source.
allowed=(Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CDLA-Permissive-2.0 ISC MIT NCSA Unicode-3.0 Zlib)

# Each name in an SPDX expression becomes 1 if it is allowed and 0 if not, and the expression is then reduced one
# operator at a time. What does not come to 1 is refused, an expression that cannot be read included.
cargo metadata --locked --all-features --format-version 1 | jq -r --arg allowed "${allowed[*]}" '
    def symbol:
        if . == "AND" then "&"
        elif . == "OR" or . == "/" then "|"  # Older crates write MIT/Apache-2.0.
        elif . == "(" or . == ")" then .
        elif IN($allowed | splits(" ")) then "1"
        else "0" end;
    def step:
        if test("\\([01]\\)") then sub("\\((?<value>[01])\\)"; .value)
        elif test("[01]&[01]") then sub("(?<a>[01])&(?<b>[01])"; [.a, .b] | min)
        # AND binds tighter, so an OR waits for any AND beside it.
        else sub("(?<!&)(?<a>[01])\\|(?<b>[01])(?!&)"; [.a, .b] | max) end;
    # An exception, as in "Apache-2.0 WITH LLVM-exception", only adds permissions.
    def is_allowed: gsub(" WITH [^ ()]+"; "") | [scan("[()/]|[^ ()/]+") | symbol] | add // "" | until(step == .; step) == "1";

    [.packages[] | select(.license // "" | is_allowed | not) | "\(.name) \(.version): \(.license // "no SPDX licence")\n"] as $refused
    | if $refused == [] then "\(.packages | length) crates, each under an allowed licence"
      else $refused + ["Replace these crates, or read their licences and add them to scripts/licences.sh.\n"] | add | halt_error(1) end'
