# Quality and drift are the same on every worker, so they take `max`. Counts and lag take `sum`.
groups:
  - name: streamer
    rules:
      # Recorded, so that the past outlives the workers that reported it.
      - record: job:streamer_precision:max
        expr: max by (job, label, basis) (streamer_precision{model="ensemble"})
      - record: job:streamer_recall:max
        expr: max by (job, label, basis) (streamer_recall{model="ensemble"})

      # The top of the interval, so that a few unlucky labels wake nobody.
      - alert: StreamerPrecisionFalling
        expr: >
          max by (job, label, basis) (streamer_precision_interval{bound="upper"})
          < avg_over_time(job:streamer_precision:max[1d] offset 1h) - 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Precision on {{ $labels.label }} has fallen ({{ $labels.basis }} basis)

      - alert: StreamerRecallFalling
        expr: >
          max by (job, label, basis) (streamer_recall_interval{bound="upper"})
          < avg_over_time(job:streamer_recall:max[1d] offset 1h) - 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Recall on {{ $labels.label }} has fallen ({{ $labels.basis }} basis)

      - alert: StreamerDrift
        expr: max by (job) (streamer_drift_last_timestamp_seconds > 0) > time() - 3600
        labels:
          severity: warning
        annotations:
          summary: The error on fair labels rose within the last hour

      - alert: StreamerRaid
        expr: sum by (job) (increase(streamer_campaign_messages_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A raid was seen in the last five minutes; it is first in the review queue

      - alert: StreamerLagging
        expr: sum by (job, source) (streamer_consumer_lag) > 10000
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Workers are over 10,000 records behind on {{ $labels.source }}

      - alert: StreamerDeadLetters
        expr: sum by (job, source) (increase(streamer_dead_letters_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Records from {{ $labels.source }} became dead letters; each gives its reason

      - alert: StreamerNoLabels
        expr: >
          sum by (job) (increase(streamer_feedback_total{outcome="learnt"}[6h])) == 0
          and sum by (job) (increase(streamer_messages_total[6h])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Messages arrive but no labels do, so the model and its figures are going stale

      # Workers report their own lag, so with none running no other alert would fire.
      - alert: StreamerDown
        expr: absent(streamer_model_ready)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No worker answers
