# promtool test rules deploy/prometheus/rules.test.yml
# A series has one value a minute. Each alert is shown firing, and silent just short of firing.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: one worker down is a warning, and all of them down is critical
    interval: 1m
    input_series:
      - { series: 'up{job="hullwatch",instance="a"}', values: 1 0x20 }
      - { series: 'up{job="hullwatch",instance="b"}', values: 1x9 0x10 }
      - { series: 'up{job="other",instance="c"}', values: 1x20 }
    alert_rule_test:
      - { alertname: HullwatchWorkerDown, eval_time: 5m }
      - alertname: HullwatchWorkerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a }
            exp_annotations: { summary: a does not answer. }
      - { alertname: HullwatchDown, eval_time: 11m }
      - alertname: HullwatchDown
        eval_time: 12m
        exp_alerts: &down
          - exp_labels: { severity: critical, job: hullwatch }
            exp_annotations: { summary: "No worker answers, so no forecast is being aggregated." }

  - name: having no target at all is down too
    interval: 1m
    alert_rule_test:
      - { alertname: HullwatchDown, eval_time: 2m, exp_alerts: *down }

  - name: a stall fires only if it lasts
    interval: 1m
    input_series:
      - series: hullwatch_stalled_seconds{job="hullwatch",instance="a"}
        values: 0 61 0 60 120 180
    alert_rule_test:
      - { alertname: HullwatchStuck, eval_time: 1m }
      - { alertname: HullwatchStuck, eval_time: 4m }
      - alertname: HullwatchStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: hullwatch, instance: a }
            exp_annotations: { summary: A partition on a is making no progress. }

  - name: lost input fires for an hour, also when it was lost before the first scrape
    interval: 1m
    input_series:
      - series: hullwatch_input_lost_records_total{job="hullwatch",instance="new"}
        values: 7x150
      - series: hullwatch_process_start_time_seconds{job="hullwatch",instance="new"}
        values: 0x150
      - series: hullwatch_input_lost_records_total{job="hullwatch",instance="old"}
        values: 0x79 3x70
      - series: hullwatch_process_start_time_seconds{job="hullwatch",instance="old"}
        values: 0x150
    alert_rule_test:
      - alertname: HullwatchInputLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: hullwatch, instance: new }
            exp_annotations: { summary: new had to skip events that were deleted or unreadable. }
      - { alertname: HullwatchInputLost, eval_time: 79m }
      - alertname: HullwatchInputLost
        eval_time: 80m
        exp_alerts:
          - exp_labels: { severity: critical, job: hullwatch, instance: old }
            exp_annotations: { summary: old had to skip events that were deleted or unreadable. }
      - { alertname: HullwatchInputLost, eval_time: 145m }

  - name: lag adds up over workers and topics, and a short burst is forgiven
    interval: 1m
    input_series:
      - series: hullwatch_consumer_lag_records{job="hullwatch",instance="a",topic="events"}
        values: 900000x4 0 6000x10
      - series: hullwatch_consumer_lag_records{job="hullwatch",instance="b",topic="forwarded"}
        values: 6000x16
    alert_rule_test:
      - { alertname: HullwatchLagging, eval_time: 4m }
      - { alertname: HullwatchLagging, eval_time: 15m }
      - alertname: HullwatchLagging
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch }
            exp_annotations: { summary: 12k events are waiting. }

  - name: dead letters are a share of events, with a forwarded event counted once
    interval: 1m
    input_series:
      - { series: 'hullwatch_events_total{job="hullwatch",result="refused"}', values: 0+2x20 }
      - { series: 'hullwatch_events_total{job="hullwatch",result="accepted"}', values: 0+98x20 }
      - { series: 'hullwatch_events_total{job="hullwatch",result="forwarded"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: HullwatchDeadLetters, eval_time: 5m }
      - alertname: HullwatchDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch }
            exp_annotations: { summary: 2% of events are refused. }

  - name: a few dead letters, or no traffic, is no alert
    interval: 1m
    input_series:
      - series: hullwatch_events_total{job="hullwatch",result="refused"}
        values: 0+1x20 20x30
      - series: hullwatch_events_total{job="hullwatch",result="accepted"}
        values: 0+200x20 4000x30
    alert_rule_test:
      - { alertname: HullwatchDeadLetters, eval_time: 20m }
      - { alertname: HullwatchDeadLetters, eval_time: 50m }

  - name: a third restart in half an hour fires
    interval: 1m
    input_series:
      - series: hullwatch_process_start_time_seconds{job="hullwatch",instance="a"}
        values: 0x4 300x4 600x4 900x30
    alert_rule_test:
      - { alertname: HullwatchWorkerRestarts, eval_time: 14m }
      - alertname: HullwatchWorkerRestarts
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a }
            exp_annotations: { summary: a restarted 3 times in 30 minutes. }
      - { alertname: HullwatchWorkerRestarts, eval_time: 40m }

  - name: partitions that keep restarting fire, and many restarting once do not
    interval: 1m
    input_series:
      - series: hullwatch_partition_restarts_total{job="hullwatch",instance="a"}
        values: 0+1x20
      - series: hullwatch_partition_restarts_total{job="hullwatch",instance="b"}
        values: 0 64x20
    alert_rule_test:
      - { alertname: HullwatchPartitionRestarts, eval_time: 3m }
      - alertname: HullwatchPartitionRestarts
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a }
            exp_annotations: { summary: Partitions on a keep failing and recovering. }

  - name: recovery fires after ten minutes
    interval: 1m
    input_series:
      - series: hullwatch_partitions{job="hullwatch",instance="a",state="recovering"}
        values: 1x10
      - series: hullwatch_partitions{job="hullwatch",instance="a",state="serving"}
        values: 3x10
    alert_rule_test:
      - { alertname: HullwatchSlowRecovery, eval_time: 9m }
      - alertname: HullwatchSlowRecovery
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a, state: recovering }
            exp_annotations: { summary: a has been recovering partitions for 10 minutes. }

  - name: Redis behind fires after a grace, and ends when it has caught up
    interval: 1m
    input_series:
      - series: hullwatch_redis_behind_seconds{job="hullwatch",instance="a"}
        values: 0+60x7 0
    alert_rule_test:
      - { alertname: HullwatchRedisBehind, eval_time: 6m }
      - alertname: HullwatchRedisBehind
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a }
            exp_annotations: { summary: Redis lacks what a has committed to Kafka. }
      - { alertname: HullwatchRedisBehind, eval_time: 8m }

  - name: different settings fire, and different versions do not
    interval: 1m
    input_series:
      - series: hullwatch_build_info{job="hullwatch",instance="a",version="1",settings="x"}
        values: 1x40
      - series: hullwatch_build_info{job="hullwatch",instance="b",version="2",settings="x"}
        values: 1x40
      - series: hullwatch_build_info{job="hullwatch",instance="c",version="2",settings="y"}
        values: _x20 1x20
    alert_rule_test:
      - { alertname: HullwatchSettingsDiffer, eval_time: 34m }
      - alertname: HullwatchSettingsDiffer
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch }
            exp_annotations: { summary: Workers run with different alert or weight settings. }

  - name: an outage of Kafka fires if it lasts
    interval: 1m
    input_series:
      - { series: 'hullwatch_kafka_up{job="hullwatch",instance="a"}', values: 0 0 1 0 0 0 }
    alert_rule_test:
      - { alertname: HullwatchKafkaDown, eval_time: 4m }
      - alertname: HullwatchKafkaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: hullwatch, instance: a }
            exp_annotations: { summary: a cannot reach Kafka. }

  - name: a transaction left open fires after two minutes
    interval: 1m
    input_series:
      - series: hullwatch_input_blocked_seconds{job="hullwatch",topic="events",partition="3"}
        values: 0+60x3
    alert_rule_test:
      - { alertname: HullwatchInputBlocked, eval_time: 2m }
      - alertname: HullwatchInputBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: hullwatch, topic: events, partition: "3" }
            exp_annotations: { summary: "An open transaction holds back events, partition 3." }

  - name: throttling adds up over requests, and a little is forgiven
    interval: 1m
    input_series:
      - series: hullwatch_kafka_throttled_seconds_total{job="hullwatch",instance="a",request="Fetch"}
        values: 0+20x30
      - series: hullwatch_kafka_throttled_seconds_total{job="hullwatch",instance="a",request="Produce"}
        values: 0+20x30
      - series: hullwatch_kafka_throttled_seconds_total{job="hullwatch",instance="b",request="Fetch"}
        values: 0+20x30
    alert_rule_test:
      - { alertname: HullwatchThrottled, eval_time: 15m }
      - alertname: HullwatchThrottled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch, instance: a }
            exp_annotations: { summary: A Kafka quota is slowing a. }

  - name: a topic at risk fires once, however many workers see it
    interval: 1m
    input_series:
      - { series: 'hullwatch_topic_warnings{job="hullwatch",instance="a"}', values: 2x20 }
      - { series: 'hullwatch_topic_warnings{job="hullwatch",instance="b"}', values: 2x20 }
    alert_rule_test:
      - { alertname: HullwatchTopicAtRisk, eval_time: 14m }
      - alertname: HullwatchTopicAtRisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch }
            exp_annotations: { summary: A topic's settings can lose records. A worker's log says which. }

  - name: notify is down when it lacks Kafka or has gone, but not when it was never there
    interval: 1m
    input_series:
      - { series: 'up{job="hullwatch-notify",instance="a"}', values: _x10 1x29 stale }
      - series: hullwatch_notify_kafka_up{job="hullwatch-notify",instance="a"}
        values: _x10 1x9 0x9 1x9 stale
    alert_rule_test:
      - { alertname: HullwatchNotifyDown, eval_time: 9m }
      - { alertname: HullwatchNotifyDown, eval_time: 24m }
      - alertname: HullwatchNotifyDown
        eval_time: 25m
        exp_alerts: &notify-down
          - exp_labels: { severity: critical, job: hullwatch-notify }
            exp_annotations:
              summary: notify is down or cannot reach Kafka, so no alert is being delivered.
      - { alertname: HullwatchNotifyDown, eval_time: 44m }
      - { alertname: HullwatchNotifyDown, eval_time: 45m, exp_alerts: *notify-down }

  - name: a receiver that fails fires after ten minutes
    interval: 1m
    input_series:
      - series: hullwatch_notify_failing_seconds{job="hullwatch-notify",receiver="ops"}
        values: 0+60x11
    alert_rule_test:
      - { alertname: HullwatchNotifyFailing, eval_time: 10m }
      - alertname: HullwatchNotifyFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch-notify, receiver: ops }
            exp_annotations: { summary: ops has not taken a message for 10 minutes. }

  - name: a dropped message fires for an hour, also when it was dropped before the first scrape
    interval: 1m
    input_series:
      - series: hullwatch_notify_messages_total{job="hullwatch-notify",instance="a",receiver="ops",result="dropped"}
        values: 1x79 2x70
      - series: hullwatch_process_start_time_seconds{job="hullwatch-notify",instance="a"}
        values: 0x150
    alert_rule_test:
      - alertname: HullwatchNotifyDropped
        eval_time: 1m
        exp_alerts: &dropped
          - exp_labels: { severity: critical, job: hullwatch-notify, instance: a, receiver: ops, result: dropped }
            exp_annotations: { summary: Alerts for ops were dropped. }
      - { alertname: HullwatchNotifyDropped, eval_time: 79m }
      - { alertname: HullwatchNotifyDropped, eval_time: 80m, exp_alerts: *dropped }
      - { alertname: HullwatchNotifyDropped, eval_time: 145m }

  - name: degraded forecasters fire after six hours, counted once
    interval: 1m
    input_series:
      - { series: 'hullwatch_forecasters{job="hullwatch",instance="a",health="degraded"}', values: 2x360 }
      - { series: 'hullwatch_forecasters{job="hullwatch",instance="b",health="degraded"}', values: 2x360 }
      - { series: 'hullwatch_forecasters{job="hullwatch",instance="a",health="fine"}', values: 9x360 }
    alert_rule_test:
      - { alertname: HullwatchForecastersDegraded, eval_time: 359m }
      - alertname: HullwatchForecastersDegraded
        eval_time: 360m
        exp_alerts:
          - exp_labels: { severity: warning, job: hullwatch }
            exp_annotations: { summary: "Forecasters doing far worse than usual: 2." }
