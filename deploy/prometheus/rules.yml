# Each alert has an entry in docs/runbook.md and a test in rules.test.yml.
# Every selector names the job; the Helm chart puts each release's own job in its place.
groups:
  - name: hullwatch
    rules:
      - alert: HullwatchDown
        expr: absent(up{job="hullwatch"}) or max by (job) (up{job="hullwatch"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers, so no forecast is being aggregated.

      - alert: HullwatchWorkerDown
        expr: up{job="hullwatch"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: HullwatchKafkaDown
        expr: hullwatch_kafka_up{job="hullwatch"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka."

      - alert: HullwatchStuck
        expr: hullwatch_stalled_seconds{job="hullwatch"} > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A partition on {{ $labels.instance }} is making no progress."

      - alert: HullwatchInputLost
        # Loss is usually found as a worker starts, before its first scrape, where increase() sees
        # no step. The second half covers that.
        expr: >-
          increase(hullwatch_input_lost_records_total{job="hullwatch"}[1h]) > 0
          or hullwatch_input_lost_records_total{job="hullwatch"} > 0
          and time() - hullwatch_process_start_time_seconds{job="hullwatch"} < 3600
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} had to skip events that were deleted or unreadable."

      - alert: HullwatchInputBlocked
        expr: hullwatch_input_blocked_seconds{job="hullwatch"} > 120
        labels: { severity: critical }
        annotations:
          summary: "An open transaction holds back {{ $labels.topic }}, partition {{ $labels.partition }}."

      - alert: HullwatchThrottled
        expr: sum by (job, instance) (rate(hullwatch_kafka_throttled_seconds_total{job="hullwatch"}[5m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A Kafka quota is slowing {{ $labels.instance }}."

      - alert: HullwatchTopicAtRisk
        expr: max by (job) (hullwatch_topic_warnings{job="hullwatch"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A topic's settings can lose records. A worker's log says which.

      - alert: HullwatchLagging
        expr: sum by (job) (hullwatch_consumer_lag_records{job="hullwatch"}) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} events are waiting."

      - alert: HullwatchDeadLetters
        expr: >-
          sum by (job) (rate(hullwatch_events_total{job="hullwatch",result="refused"}[15m]))
          / sum by (job) (rate(hullwatch_events_total{job="hullwatch",result!="forwarded"}[15m]))
          > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are refused."

      - alert: HullwatchWorkerRestarts
        expr: changes(hullwatch_process_start_time_seconds{job="hullwatch"}[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in 30 minutes."

      - alert: HullwatchPartitionRestarts
        # One broker restart restarts every partition once, so what counts is that it goes on.
        expr: increase(hullwatch_partition_restarts_total{job="hullwatch"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Partitions on {{ $labels.instance }} keep failing and recovering."

      - alert: HullwatchSlowRecovery
        expr: hullwatch_partitions{job="hullwatch",state="recovering"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has been recovering partitions for 10 minutes."

      - alert: HullwatchRedisBehind
        expr: hullwatch_redis_behind_seconds{job="hullwatch"} > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Redis lacks what {{ $labels.instance }} has committed to Kafka."

      - alert: HullwatchSettingsDiffer
        expr: count by (job) (count by (job, settings) (hullwatch_build_info{job="hullwatch"})) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Workers run with different alert or weight settings.

      - alert: HullwatchForecastersDegraded
        # Health moves only as questions resolve, and they are already out of the consensus.
        expr: max by (job) (hullwatch_forecasters{job="hullwatch",health="degraded"}) > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "Forecasters doing far worse than usual: {{ $value }}."

      - alert: HullwatchNotifyDown
        # notify is optional, so having no target counts only if there was one in the last day.
        expr: >-
          max by (job) (max_over_time(up{job="hullwatch-notify"}[1d]))
          unless max by (job) (hullwatch_notify_kafka_up{job="hullwatch-notify"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: notify is down or cannot reach Kafka, so no alert is being delivered.

      - alert: HullwatchNotifyFailing
        expr: hullwatch_notify_failing_seconds{job="hullwatch-notify"} > 600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.receiver }} has not taken a message for 10 minutes."

      - alert: HullwatchNotifyDropped
        expr: >-
          increase(hullwatch_notify_messages_total{job="hullwatch-notify",result="dropped"}[1h]) > 0
          or hullwatch_notify_messages_total{job="hullwatch-notify",result="dropped"} > 0
          and on (job, instance) time() - hullwatch_process_start_time_seconds{job="hullwatch-notify"} < 3600
        labels: { severity: critical }
        annotations:
          summary: "Alerts for {{ $labels.receiver }} were dropped."
