# promtool test rules alerts.test.yml. Each case is quiet for 20 minutes, close to the threshold, and then crosses it.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'fahao_halted{instance="a"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: FahaoHalted, eval_time: 20m}
      - alertname: FahaoHalted
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a has stopped issuing, because the store lost writes"}

  - interval: 1m
    input_series:
      - {series: 'fahao_state_losses_total{instance="a"}', values: 1x20 2x40}
    alert_rule_test:
      - {alertname: FahaoStateLost, eval_time: 20m}
      - alertname: FahaoStateLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a saw the store lose writes in the last hour"}

  - interval: 1m
    input_series:
      - {series: 'fahao_ready{instance="a"}', values: 1x20 0x40}
      - {series: 'fahao_ready{instance="b"}', values: 0x20 0x40}
    alert_rule_test:
      - {alertname: FahaoNoNodeReady, eval_time: 20m}
      - alertname: FahaoNoNodeReady
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No node can issue IDs"}

  - interval: 1m
    input_series:
      - {series: 'up{instance="a", job="fahao"}', values: 1x20 0x40}
      - {series: 'up{instance="b", job="other"}', values: 0x20 0x40}
    alert_rule_test:
      - {alertname: FahaoNodeDown, eval_time: 20m}
      - alertname: FahaoNodeDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, job: fahao}
            exp_annotations: {summary: "a is down or unready"}

  - interval: 1m
    input_series:
      - {series: 'fahao_store_up{instance="a"}', values: 1x20 0x40}
    alert_rule_test:
      - {alertname: FahaoStoreDown, eval_time: 20m}
      - alertname: FahaoStoreDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach the store"}

  - interval: 1m
    input_series:
      - {series: 'fahao_store_up{instance="a"}', values: 1x20 0x40}
      - {series: 'fahao_outage_seconds_left{instance="a", generator="g"}', values: 60x20 60x40}
      - {series: 'fahao_outage_seconds_left{instance="a", generator="ample"}', values: 900x20 900x40}
      - {series: 'fahao_outage_seconds_left{instance="a", generator="strict"}', values: 2x20 0x40}
      - {series: 'fahao_owner{instance="a", generator="strict"}', values: 1x20 0x40}
    alert_rule_test:
      - {alertname: FahaoReserveLow, eval_time: 20m}
      - alertname: FahaoReserveLow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, generator: g}
            exp_annotations: {summary: "g on a will stop within five minutes unless the store returns"}

  - interval: 1m
    input_series:
      - {series: 'fahao_calls_total{instance="a"}', values: 0+1000x20 21000+1000x40}
      - {series: 'fahao_errors_total{instance="a", code="unavailable"}', values: 0+5x20 150+50x40}
      - {series: 'fahao_errors_total{instance="a", code="not_found"}', values: 0+500x20 10500+500x40}
    alert_rule_test:
      - {alertname: FahaoCallsFailing, eval_time: 20m}
      - alertname: FahaoCallsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a fails over 1% of its calls"}

  - interval: 1m
    input_series:
      - {series: 'fahao_call_duration_seconds_bucket{instance="a", le="0.25"}', values: 0+100x20 2090+90x40}
      - {series: 'fahao_call_duration_seconds_bucket{instance="a", le="1"}', values: 0+100x20 2100+100x40}
      - {series: 'fahao_call_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20 2100+100x40}
    alert_rule_test:
      - {alertname: FahaoCallsSlow, eval_time: 20m}
      - alertname: FahaoCallsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a takes over 250 ms for 1% of its calls"}

  - interval: 1m
    input_series:
      - {series: 'fahao_errors_total{instance="a", code="exhausted"}', values: 0+0x20 1+1x40}
    alert_rule_test:
      - {alertname: FahaoExhausted, eval_time: 20m}
      - alertname: FahaoExhausted
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a refuses calls to a generator that has run out"}

  - interval: 1m
    input_series:
      - {series: 'fahao_used_ratio{instance="a", generator="g"}', values: 0.79x20 0.81x40}
    alert_rule_test:
      - {alertname: FahaoCounterFilling, eval_time: 20m}
      - alertname: FahaoCounterFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, generator: g}
            exp_annotations: {summary: "g has used over 80% of its numbers"}

  - interval: 1m
    input_series:
      - {series: 'fahao_layout_seconds_left{instance="a", generator="g"}', values: 32000000x20 31000000x40}
    alert_rule_test:
      - {alertname: FahaoLayoutEnding, eval_time: 20m}
      - alertname: FahaoLayoutEnding
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, generator: g}
            exp_annotations: {summary: "g runs out of time within a year"}

  - interval: 1m
    input_series:
      - {series: 'fahao_clock_alarm{instance="a"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: FahaoClockUntrusted, eval_time: 20m}
      - alertname: FahaoClockUntrusted
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a does not trust its wall clock"}

  - interval: 1m
    input_series:
      - {series: 'fahao_clock_witness_offset_seconds{instance="a"}', values: -1x20 -6x40}
      - {series: 'fahao_clock_offset_seconds{instance="a"}', values: 0x20 0x40}
    alert_rule_test:
      - {alertname: FahaoClockOffset, eval_time: 20m}
      - alertname: FahaoClockOffset
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The clock of a is out by over 5 s"}

  - interval: 1m
    input_series:
      - {series: 'fahao_owner_changes_total{instance="a", generator="g"}', values: 0x5 3x14 4+1x40}
    alert_rule_test:
      - {alertname: FahaoOwnerFlapping, eval_time: 20m}
      - alertname: FahaoOwnerFlapping
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, generator: g}
            exp_annotations: {summary: "g keeps changing its owner"}

  - interval: 1m
    input_series:
      - {series: 'fahao_connections{instance="a"}', values: 79x20 81x40}
      - {series: 'fahao_connections_limit{instance="a"}', values: 100x20 100x40}
    alert_rule_test:
      - {alertname: FahaoConnectionsNearLimit, eval_time: 20m}
      - alertname: FahaoConnectionsNearLimit
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has over 80% of its connections in use"}

  - interval: 1m
    input_series:
      - {series: 'fahao_grants_held{instance="a"}', values: 0x20 1x40}
      - {series: 'fahao_roll_call_missing_nodes{instance="a"}', values: 0x60}
      - {series: 'fahao_grants_held{instance="b"}', values: 1x60}
      - {series: 'fahao_roll_call_missing_nodes{instance="b"}', values: 1x60}
    alert_rule_test:
      - {alertname: FahaoGrantsHeld, eval_time: 20m}
      - alertname: FahaoGrantsHeld
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a gets no new grants, though the store answers"}

  - interval: 1m
    input_series:
      - {series: 'fahao_roll_call_missing_nodes{instance="a"}', values: 0x20 2x40}
    alert_rule_test:
      - {alertname: FahaoNodesMissing, eval_time: 20m}
      - alertname: FahaoNodesMissing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a is waiting for nodes to check in after a failover"}

  - interval: 1m
    input_series:
      - {series: 'fahao_replicas{instance="a", standing="awaited"}', values: 2x17 1x42}
      - {series: 'fahao_replicas{instance="a", standing="silent"}', values: 0x17 1x19 0x22}
      - {series: 'fahao_replicas{instance="a", standing="excused"}', values: 0x37 1x22}
    alert_rule_test:
      - {alertname: FahaoReplicaBehind, eval_time: 20m}
      - alertname: FahaoReplicaBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has a replica of the store that does not confirm writes"}

  - interval: 1m
    input_series:
      - {series: 'fahao_replicas_option_missing{instance="a"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: FahaoReplicasOptionMissing, eval_time: 20m}
      - alertname: FahaoReplicasOptionMissing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a uses a store with an asynchronous replica, and no replicas option"}
