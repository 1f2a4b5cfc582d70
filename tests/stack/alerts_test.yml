rule_files:
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a sure fall fires once for two workers, and one within the interval does not
    interval: 1m
    input_series:
      - series: streamer_precision{job="s", instance="a", model="ensemble", label="spam", basis="audit"}
        values: 0.95x120 0.7x30
      - series: streamer_precision{job="s", instance="b", model="ensemble", label="spam", basis="audit"}
        values: 0.95x120 0.7x30
      - series: streamer_precision_interval{job="s", instance="a", label="spam", basis="audit", bound="upper"}
        values: 0.98x120 0.8x30
      - series: streamer_precision_interval{job="s", instance="b", label="spam", basis="audit", bound="upper"}
        values: 0.98x120 0.8x30
      - series: streamer_precision{job="s", instance="a", model="ensemble", label="spam", basis="labelled"}
        values: 0.95x120 0.7x30
      - series: streamer_precision_interval{job="s", instance="a", label="spam", basis="labelled", bound="upper"}
        values: 0.98x120 0.93x30
      - series: streamer_precision_interval{job="s", instance="a", label="spam", basis="labelled", bound="lower"}
        values: 0.9x120 0.4x30
    alert_rule_test:
      - {eval_time: 125m, alertname: StreamerPrecisionFalling}
      - eval_time: 135m
        alertname: StreamerPrecisionFalling
        exp_alerts:
          - exp_labels: {job: s, label: spam, basis: audit, severity: warning}
            exp_annotations: {summary: Precision on spam has fallen (audit basis)}

  - name: a fall is seen across a change of worker, and recall that was always low is no fall
    interval: 1m
    input_series:
      - series: streamer_recall{job="s", instance="old", model="ensemble", label="spam", basis="audit"}
        values: 0.9x120 stale
      - series: streamer_recall_interval{job="s", instance="new", label="spam", basis="audit", bound="upper"}
        values: _x121 0.6x30
      - series: streamer_recall{job="s", instance="old", model="ensemble", label="insult", basis="audit"}
        values: 0.5x150
      - series: streamer_recall{job="s", instance="old", model="logistic", label="insult", basis="audit"}
        values: 0.9x150
      - series: streamer_recall_interval{job="s", instance="old", label="insult", basis="audit", bound="upper"}
        values: 0.6x150
    alert_rule_test:
      - eval_time: 135m
        alertname: StreamerRecallFalling
        exp_alerts:
          - exp_labels: {job: s, label: spam, basis: audit, severity: warning}
            exp_annotations: {summary: Recall on spam has fallen (audit basis)}

  - name: drift fires for an hour
    interval: 1m
    input_series:
      - series: streamer_drift_last_timestamp_seconds{job="s", instance="a"}
        values: 0x9 600x90
      - series: streamer_drift_last_timestamp_seconds{job="s", instance="b"}
        values: 0x9 600x90
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamerDrift}
      - eval_time: 15m
        alertname: StreamerDrift
        exp_alerts:
          - exp_labels: {job: s, severity: warning}
            exp_annotations: {summary: The error on fair labels rose within the last hour}
      - {eval_time: 75m, alertname: StreamerDrift}

  - name: lag adds up over workers, and a burst passes
    interval: 1m
    input_series:
      - series: streamer_consumer_lag{job="s", instance="a", source="messages"}
        values: 6000x20
      - series: streamer_consumer_lag{job="s", instance="b", source="messages"}
        values: 6000x20
      - series: streamer_consumer_lag{job="s", instance="a", source="feedback"}
        values: 0x9 50000x10
    alert_rule_test:
      - eval_time: 15m
        alertname: StreamerLagging
        exp_alerts:
          - exp_labels: {job: s, source: messages, severity: critical}
            exp_annotations: {summary: "Workers are over 10,000 records behind on messages"}

  - name: one dead letter fires, and then clears
    interval: 1m
    input_series:
      - series: streamer_dead_letters_total{job="s", instance="a", source="feedback"}
        values: 0x9 1x30
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamerDeadLetters}
      - eval_time: 12m
        alertname: StreamerDeadLetters
        exp_alerts:
          - exp_labels: {job: s, source: feedback, severity: warning}
            exp_annotations: {summary: Records from feedback became dead letters; each gives its reason}
      - {eval_time: 30m, alertname: StreamerDeadLetters}

  - name: no labels fires only where messages flow and no worker learns any
    interval: 1m
    input_series:
      - series: streamer_messages_total{job="starved", instance="a", action="allow"}
        values: 0+9x500
      - series: streamer_feedback_total{job="starved", instance="a", outcome="learnt"}
        values: 0+1x30 30x470
      - series: streamer_feedback_total{job="starved", instance="a", outcome="refused"}
        values: 0+1x500
      - series: streamer_messages_total{job="idle", instance="a", action="allow"}
        values: 0x500
      - series: streamer_feedback_total{job="idle", instance="a", outcome="learnt"}
        values: 0x500
      - series: streamer_messages_total{job="fed", instance="a", action="allow"}
        values: 0+9x500
      - series: streamer_feedback_total{job="fed", instance="a", outcome="learnt"}
        values: 0x500
      - series: streamer_feedback_total{job="fed", instance="b", outcome="learnt"}
        values: 0+1x500
    alert_rule_test:
      - {eval_time: 6h, alertname: StreamerNoLabels}
      - eval_time: 8h
        alertname: StreamerNoLabels
        exp_alerts:
          - exp_labels: {job: starved, severity: warning}
            exp_annotations:
              summary: Messages arrive but no labels do, so the model and its figures are going stale

  - name: down means that the last worker has gone
    interval: 1m
    input_series:
      - series: streamer_model_ready{job="s", instance="a"}
        values: 1x5 stale
      - series: streamer_model_ready{job="s", instance="b"}
        values: 0x20 stale
    alert_rule_test:
      - {eval_time: 18m, alertname: StreamerDown}
      - eval_time: 30m
        alertname: StreamerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker answers}

  - name: a raid fires for as long as its messages come
    interval: 1m
    input_series:
      - series: streamer_campaign_messages_total{job="s", instance="a"}
        values: 0x10 40 90x20
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamerRaid}
      - eval_time: 12m
        alertname: StreamerRaid
        exp_alerts:
          - exp_labels: {job: s, severity: warning}
            exp_annotations:
              summary: A raid was seen in the last five minutes; it is first in the review queue
      - {eval_time: 20m, alertname: StreamerRaid}
