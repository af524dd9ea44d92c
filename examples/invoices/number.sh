#!/usr/bin/env bash
# Gives each committed invoice that has no number the next one of its tenant. Run it after each commit, and on a
# timer. It may be killed at any point, and several may run at once: the invoice's ID is the idempotency key, so
# whoever asks again gets the same number.
#
# Usage: number.sh POSTGRES_URL     With FAHAO_SERVER set, and the generator `invoice` of docs/recipes.md.
#
#   CREATE TABLE invoice (id bigserial PRIMARY KEY, tenant text NOT NULL, dated date NOT NULL, number text);
set -euo pipefail
database=$1

sql() { psql "$database" --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 "$@"; }

waiting=$(sql <<<"SELECT id, to_char(dated, 'YYYY-MM-DD'), tenant FROM invoice WHERE number IS NULL ORDER BY id")
[[ -n $waiting ]] || exit 0
while IFS='|' read -r id dated tenant; do
    number=$(fahao next invoice --key="$tenant" --date "$dated" --idempotency-key "invoice-$id")
    sql --set id="$id" --set number="$number" <<<"UPDATE invoice SET number = :'number' WHERE id = :id"
done <<<"$waiting"
