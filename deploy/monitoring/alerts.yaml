# Prometheus rules for Detent. Each `job` is one cluster; scrape it with honor_labels, so that
# `namespace` is Detent's. docs/monitoring.md describes the alerts.
groups:
  - name: detent
    rules:
      - alert: DetentDown
        expr: |
          max by (job) (last_over_time(detent_ready[1h])) unless max by (job) (detent_ready) == 1
          or absent(last_over_time(detent_ready[1h]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No Detent node is ready, so nothing fires.
          description: Check that the nodes run, reach PostgreSQL and can be scraped.

      - alert: DetentFiringStopped
        expr: |
          (
            max by (job, namespace) (detent_overdue_seconds{has_worker="true"}) > 60
            or
            max by (job, namespace) (detent_overdue_seconds) > 60
              and on (job) sum by (job) (detent_workers) == 0
            or
            max by (job, namespace) (detent_stalled_seconds) > 60
          )
          unless sum by (job, namespace) (increase(detent_attempts_started_total[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Work is waiting in namespace {{ $labels.namespace }}, and nothing starts.
          description: >-
            Either no worker is connected, every slot is held by a long run, or the namespace's lock
            in QRTZ_LOCKS is stuck. `detent status` and the nodes' logs tell which.

      - alert: DetentHandlerHasNoWorker
        expr: max by (job, namespace, handler) (detent_overdue_seconds{has_worker="false"}) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker serves {{ $labels.handler }} in namespace {{ $labels.namespace }}.
          description: >-
            Its oldest trigger has been due for {{ $value | humanizeDuration }}. Start a worker for
            the handler, or pause or delete its jobs.

      - alert: DetentHandlerBehind
        expr: max by (job, namespace, handler) (detent_overdue_seconds{has_worker="true"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Handler {{ $labels.handler }} in namespace {{ $labels.namespace }} is
            {{ $value | humanizeDuration }} behind.
          description: If detent_busy_slots is near detent_slots, add workers or slots.

      # A series that is born above zero has no increase, hence the second line here and below.
      - alert: DetentTimesMissed
        expr: |
          sum by (job, namespace, handler) (
            increase(detent_missed_times_total[10m]) > 0
            or detent_missed_times_total > 0 unless last_over_time(detent_missed_times_total[1h] offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: Triggers of {{ $labels.handler }} in namespace {{ $labels.namespace }} missed times.
          description: "`detent fired` lists the times, and `detent backfill` makes up for them."

      - alert: DetentAttemptsLost
        expr: |
          sum by (job, namespace, handler) (
            increase(detent_attempts_ended_total{outcome="lost"}[10m]) > 0
            or detent_attempts_ended_total{outcome="lost"} > 0
              unless last_over_time(detent_attempts_ended_total[1h] offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.handler }} in namespace {{ $labels.namespace }} were lost in mid-run.
          description: Their fires run again, unless the job is at_most_once. Look for crashes and kills.

      - alert: DetentHandlerFailing
        expr: |
          sum by (job, namespace, handler) (rate(detent_attempts_ended_total{outcome=~"failed|timed_out"}[15m]))
            / sum by (job, namespace, handler) (rate(detent_attempts_ended_total[15m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most attempts of {{ $labels.handler }} in namespace {{ $labels.namespace }} fail.
          description: "`detent fired --failed` shows the errors."

      - alert: DetentTriggersInError
        expr: max by (job, namespace) (detent_triggers_in_error) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Triggers in namespace {{ $labels.namespace }} are in the error state, and do not fire.
          description: "`detent status` names them, and `detent why` gives the cause."

      - alert: DetentNodeNotReady
        expr: detent_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} is not ready.
          description: It cannot reach the database; its log says why.

      - alert: DetentCallsFailing
        expr: |
          sum by (job) (rate(detent_rpc_calls_total{code=~"UNAVAILABLE|RESOURCE_EXHAUSTED|INTERNAL"}[5m]))
            / sum by (job) (rate(detent_rpc_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Detent sheds or fails {{ $value | humanizePercentage }} of its calls.
          description: Look at the wait for the lock, and at the load on the database.

      - alert: DetentSurveyFailing
        expr: max by (job) (detent_survey_success) == 0 and max by (job) (detent_ready) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No node can read what is overdue, so the alerts on late work are blind.
          description: The nodes' logs give the database's error.
