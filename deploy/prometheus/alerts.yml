# Each alert has an entry of its name in docs/runbook.md. The rules assume one cluster, scraped as the job `fahao`.
groups:
  - name: fahao
    rules:
      - alert: FahaoHalted
        expr: fahao_halted == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped issuing, because the store lost writes"

      - alert: FahaoStateLost
        expr: increase(fahao_state_losses_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} saw the store lose writes in the last hour"

      - alert: FahaoNoNodeReady
        expr: absent(fahao_ready == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node can issue IDs"

      - alert: FahaoNodeDown
        expr: up{job="fahao"} == 0 or fahao_ready == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or unready"

      - alert: FahaoStoreDown
        expr: fahao_store_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store"

      - alert: FahaoGrantsHeld
        expr: fahao_grants_held == 1 unless fahao_roll_call_missing_nodes > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no new grants, though the store answers"

      - alert: FahaoNodesMissing
        expr: fahao_roll_call_missing_nodes > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for nodes to check in after a failover"

      - alert: FahaoReplicaBehind
        expr: sum without (standing) (fahao_replicas{standing=~"silent|excused"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a replica of the store that does not confirm writes"

      - alert: FahaoReplicasOptionMissing
        expr: fahao_replicas_option_missing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses a store with an asynchronous replica, and no replicas option"

      - alert: FahaoReserveLow
        expr: (fahao_outage_seconds_left < 300 unless fahao_owner) and on (instance) fahao_store_up == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.generator }} on {{ $labels.instance }} will stop within five minutes unless the store returns"

      - alert: FahaoCallsFailing
        expr: |
          sum by (instance) (rate(fahao_errors_total{code="unavailable"}[5m]))
            > 0.01 * sum by (instance) (rate(fahao_calls_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of its calls"

      - alert: FahaoCallsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(fahao_call_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms for 1% of its calls"

      - alert: FahaoExhausted
        expr: sum by (instance) (increase(fahao_errors_total{code="exhausted"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses calls to a generator that has run out"

      - alert: FahaoCounterFilling
        expr: max by (generator) (fahao_used_ratio) > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.generator }} has used over 80% of its numbers"

      - alert: FahaoLayoutEnding
        expr: min by (generator) (fahao_layout_seconds_left) < 365 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.generator }} runs out of time within a year"

      - alert: FahaoClockUntrusted
        expr: fahao_clock_alarm == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not trust its wall clock"

      - alert: FahaoClockOffset
        expr: abs(fahao_clock_witness_offset_seconds) > 5 or abs(fahao_clock_offset_seconds) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is out by over 5 s"

      - alert: FahaoOwnerFlapping
        expr: max by (generator) (increase(fahao_owner_changes_total[10m])) > 6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.generator }} keeps changing its owner"

      - alert: FahaoConnectionsNearLimit
        expr: fahao_connections / fahao_connections_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has over 80% of its connections in use"
