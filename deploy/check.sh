#!/bin/bash
# Checks the files in this folder against a real binary, as far as that goes without Docker or Kubernetes.
# Needs: sudo apt-get install prometheus yq jq curl
set -euo pipefail

fahao=$(realpath "${1:?usage: deploy/check.sh PATH_TO_FAHAO_BINARY}")
cd "$(dirname "$0")"
for tool in promtool yq jq curl; do
    command -v "$tool" >/dev/null || { echo "$tool is missing: sudo apt-get install prometheus yq jq curl" >&2; exit 2; }
done

work=$(mktemp -d)
nodes=() passed=0 failed=0
trap 'kill "${nodes[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
unset "${!FAHAO_@}"

# check NAME COMMAND...
check() {
    local status
    set +e
    (set -e; "${@:2}") >"$work/output" 2>&1
    status=$?
    set -e
    if ((status == 0)); then
        echo "ok   $1"
        passed=$((passed + 1))
    else
        echo "FAIL $1"
        sed 's/^/     /' "$work/output"
        failed=$((failed + 1))
    fi
}

# Two nodes, so that each has a witness for its clock.
start_nodes() {
    cat >"$work/nodes.toml" <<'TOML'
http = "127.0.0.1:0"
threads = 1
log_format = "json"
[generators]
snowflake = { kind = "snowflake" }
strict = { kind = "sequence", order = "strict" }
TOML
    for node in 1 2; do
        "$fahao" serve --config "$work/nodes.toml" --store "sqlite://$work/fahao.db" --data-dir "$work/$node" 2>"$work/$node.log" &
        nodes+=($!)
    done
}

alerts() { yq -r '.groups[].rules[].alert' prometheus/alerts.yml | sort; }

every_alert_is_tested() {
    diff <(alerts) <(yq -r '.tests[].alert_rule_test[] | select(.exp_alerts).alertname' prometheus/alerts.test.yml | sort -u)
}

every_alert_has_an_entry() {
    diff <(alerts) <(sed -n 's/^## \(Fahao.*\)/\1/p' ../docs/runbook.md | sort)
}

dashboard_queries_parse() {
    jq '{groups: [{name: "dashboard", rules: [.panels[].targets[].expr | gsub("\\$__rate_interval"; "1m")]
        | to_entries | map({record: "query\(.key)", expr: .value})}]}' grafana/dashboard.json >"$work/dashboard.yml"
    promtool check rules "$work/dashboard.yml"
}

every_metric_is_served() {
    local address missing deadline=$((SECONDS + 60))
    grep -ohE 'fahao_[a-z_]+' prometheus/alerts.yml grafana/dashboard.json | sort -u >"$work/named"
    while ((SECONDS < deadline)); do
        kill -0 "${nodes[@]}" || break
        for node in 1 2; do
            address=$(jq -rR 'fromjson? | select(.message == "ready").http' "$work/$node.log")
            [[ -n $address ]] || continue
            curl -sS --noproxy '*' -o /dev/null "http://$address/v1/ids/strict"
            curl -fsS --noproxy '*' "http://$address/metrics" | tee "$work/metrics" | grep -oE '^fahao_[a-z_]+'
        done | sort -u >"$work/served"
        missing=$(comm -23 "$work/named" "$work/served")
        [[ -n $missing ]] || return 0
        sleep 0.5
    done
    echo "not in /metrics: ${missing-}"
    cat "$work"/?.log
    return 1
}

metrics_are_well_formed() { promtool check metrics <"$work/metrics"; }

# serve_check ARGS..., with the variables that docs/deploy.md asks for.
serve_check() {
    FAHAO_STORE=postgres://fahao@store/fahao FAHAO_ADMIN_TOKEN=a APP_TOKEN=b MONITOR_TOKEN=c "$fahao" serve --check=offline "$@"
}

kubernetes_config_passes() {
    yq -r 'select(.kind == "ConfigMap").data["fahao.toml"]' kubernetes/fahao.yaml >"$work/kubernetes.toml"
    serve_check --config "$work/kubernetes.toml" | grep 'tokens 2'
}

compose_environment_passes() {
    local variables
    mapfile -t variables < <(yq -r '.services["fahao-1"].environment | to_entries[] | "\(.key)=\(.value)"' compose.yaml | tr -d '{$?}')
    env "${variables[@]}" "$fahao" serve --check=offline --config fahao.toml
}

image_needs_a_store() {
    local -a variables
    read -ra variables < <(sed -n 's/^ENV //p' Dockerfile)
    export "${variables[@]}"
    serve_check
    ("$fahao" serve --check --allow-anonymous 2>&1 || true) | grep -- 'explicit --store'
}

# It only warns of a key that it does not know, so any word about this unit is a failure.
unit_verifies() {
    sed "s|/usr/local/bin/fahao|$fahao|" fahao.service >"$work/fahao.service"
    systemd-analyze verify "$work/fahao.service" 2>&1 | tee "$work/unit"
    ! grep -q fahao "$work/unit"
}

start_nodes
check "YAML parses" yq empty compose.yaml kubernetes/*.yaml prometheus/*.yml
check "fahao.toml passes serve --check" serve_check --config fahao.toml
check "so does the Kubernetes config" kubernetes_config_passes
check "so does the Compose environment" compose_environment_passes
check "the image's environment passes, but only with a store" image_needs_a_store
if command -v systemd-analyze >/dev/null; then
    check "the systemd unit verifies" unit_verifies
else
    echo "skip the systemd unit: there is no systemd-analyze"
fi
check "the scrape config parses" promtool check config --syntax-only prometheus/prometheus.yml
check "the alert rules parse" promtool check rules prometheus/alerts.yml
check "each alert is quiet, then fires" promtool test rules prometheus/alerts.test.yml
check "every alert has a test" every_alert_is_tested
check "every alert has a runbook entry" every_alert_has_an_entry
check "the dashboard and its queries parse" dashboard_queries_parse
check "every metric that the rules and dashboard name is served" every_metric_is_served
check "/metrics is well formed" metrics_are_well_formed

echo "$passed passed, $failed failed"
((failed == 0))
