# For `promtool test rules`. Each case lists every alert that fires, so it also shows which do not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy cluster is quiet, also after old trouble and a short burst
    interval: 1m
    input_series:
      - &ready {series: 'detent_ready{job="d", instance="a"}', values: 1x30}
      - &workers {series: 'detent_workers{job="d", instance="a"}', values: 2x30}
      - &firing {series: 'detent_attempts_started_total{job="d", namespace="n", handler="h"}', values: 0+5x30}
      - {series: 'detent_survey_success{job="d", instance="a"}', values: 1x30}
      - {series: 'detent_overdue_seconds{job="d", namespace="n", handler="h", has_worker="true"}', values: 1x17 70 80 90}
      - {series: 'detent_missed_times_total{job="d", namespace="n", handler="h"}', values: 3x30}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="h", outcome="succeeded"}', values: 0+4x30}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="h", outcome="failed"}', values: 0+1x30}
      - {series: 'detent_rpc_calls_total{job="d", code="NOT_FOUND"}', values: 0+9x30}
    promql_expr_test:
      - expr: &alerts count by (alertname, namespace, handler) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: firing stops although workers are there, and then goes on
    interval: 1m
    input_series:
      - *ready
      - *workers
      - {series: 'detent_attempts_started_total{job="d", namespace="n", handler="h"}', values: 7x4 20+5x5}
      - {series: 'detent_attempts_started_total{job="d", namespace="busy", handler="h"}', values: 0+5x10}
      - {series: 'detent_overdue_seconds{job="d", namespace="n", handler="h", has_worker="true"}', values: 0+60x4 stale}
    promql_expr_test:
      - expr: *alerts
        eval_time: 4m
        exp_samples: [{labels: '{alertname="DetentFiringStopped", namespace="n"}', value: 1}]
      - {expr: *alerts, eval_time: 6m, exp_samples: []}

  - name: no worker has ever connected, so there are no counters
    interval: 1m
    input_series:
      - *ready
      - {series: 'detent_workers{job="d", instance="a"}', values: 0x30}
      - &unserved {series: 'detent_overdue_seconds{job="d", namespace="n", handler="x", has_worker="false"}', values: 0+60x30}
    promql_expr_test:
      - expr: *alerts
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="DetentFiringStopped", namespace="n"}', value: 1}
          - {labels: '{alertname="DetentHandlerHasNoWorker", namespace="n", handler="x"}', value: 1}

  - name: one handler has no worker, and the others have nothing to do
    interval: 1m
    input_series: [*ready, *workers, *unserved]
    alert_rule_test:
      - alertname: DetentHandlerHasNoWorker
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: d, namespace: n, handler: x, severity: critical}
            exp_annotations:
              summary: No worker serves x in namespace n.
              description: >-
                Its oldest trigger has been due for 3m 0s. Start a worker for the handler, or pause
                or delete its jobs.
      - {alertname: DetentFiringStopped, eval_time: 10m, exp_alerts: []}

  - name: the lock is stuck, and nothing is due yet
    interval: 1m
    input_series:
      - *ready
      - *workers
      - {series: 'detent_stalled_seconds{job="d", instance="a", namespace="n"}', values: 0+60x10}
    promql_expr_test:
      - expr: *alerts
        eval_time: 3m
        exp_samples: [{labels: '{alertname="DetentFiringStopped", namespace="n"}', value: 1}]

  - name: a handler fires, but falls behind
    interval: 1m
    input_series:
      - *ready
      - *workers
      - *firing
      - {series: 'detent_overdue_seconds{job="d", namespace="n", handler="h", has_worker="true"}', values: 0+40x30}
    promql_expr_test:
      - expr: *alerts
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DetentHandlerBehind", namespace="n", handler="h"}', value: 1}]

  - name: the database is down
    interval: 1m
    input_series:
      - {series: 'detent_ready{job="d", instance="a"}', values: 1 0x10}
      - {series: 'detent_survey_success{job="d", instance="a"}', values: 1 0x10}
    promql_expr_test:
      - {expr: *alerts, eval_time: 4m, exp_samples: &down [{labels: '{alertname="DetentDown"}', value: 1}]}

  - name: one cluster's nodes are gone, beside a healthy cluster
    interval: 1m
    input_series: [*ready, {series: 'detent_ready{job="other", instance="b"}', values: 1 1 stale}]
    promql_expr_test: [{expr: *alerts, eval_time: 4m, exp_samples: *down}]

  - name: no node was ever scraped
    interval: 1m
    input_series: []
    promql_expr_test: [{expr: *alerts, eval_time: 2m, exp_samples: *down}]

  - name: times are missed and attempts lost, also in a node's first turn
    interval: 1m
    input_series:
      - *ready
      - {series: 'detent_missed_times_total{job="d", namespace="n", handler="old"}', values: 0x14 2x10}
      - {series: 'detent_missed_times_total{job="d", namespace="n", handler="new"}', values: _x15 2x10}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="old", outcome="lost"}', values: 0x14 1x10}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="new", outcome="lost"}', values: _x15 1x10}
    promql_expr_test:
      - expr: *alerts
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="DetentTimesMissed", namespace="n", handler="old"}', value: 1}
          - {labels: '{alertname="DetentTimesMissed", namespace="n", handler="new"}', value: 1}
          - {labels: '{alertname="DetentAttemptsLost", namespace="n", handler="old"}', value: 1}
          - {labels: '{alertname="DetentAttemptsLost", namespace="n", handler="new"}', value: 1}

  - name: lesser troubles
    interval: 1m
    input_series:
      - *ready
      - {series: 'detent_ready{job="d", instance="b"}', values: 0x30}
      - {series: 'detent_survey_success{job="d", instance="a"}', values: 0x30}
      - {series: 'detent_triggers_in_error{job="d", namespace="n"}', values: 1x30}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="h", outcome="succeeded"}', values: 0+1x30}
      - {series: 'detent_attempts_ended_total{job="d", namespace="n", handler="h", outcome="timed_out"}', values: 0+2x30}
      - {series: 'detent_rpc_calls_total{job="d", code="OK"}', values: 0+90x30}
      - {series: 'detent_rpc_calls_total{job="d", code="RESOURCE_EXHAUSTED"}', values: 0+10x30}
    promql_expr_test:
      - expr: *alerts
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DetentNodeNotReady"}', value: 1}
          - {labels: '{alertname="DetentSurveyFailing"}', value: 1}
          - {labels: '{alertname="DetentTriggersInError", namespace="n"}', value: 1}
          - {labels: '{alertname="DetentHandlerFailing", namespace="n", handler="h"}', value: 1}
          - {labels: '{alertname="DetentCallsFailing"}', value: 1}
