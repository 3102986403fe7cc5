# Prometheus alert rules for graphtapd and `graphtap dashboard`. docs/monitoring.md has the details.
groups:
  - name: graphtap
    rules:
      - alert: GraphtapDown
        expr: up{job="graphtap"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: GraphtapJobUnhealthy
        expr: graphtap_job_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The job {{ $labels.run }} is unhealthy. `graphtap status` says why."

      - alert: GraphtapAssertionsFailing
        expr: increase(graphtap_assert_failures_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An assertion failed in {{ $labels.run }}. `graphtap cat --kind assert` shows it."

      - alert: GraphtapNotANumber
        # The first names the tag, but only a scraper who may read the records is shown it.
        expr: >
          graphtap_scalar != graphtap_scalar or ignoring (tag) graphtap_nan_scalars > 0
          or increase(graphtap_numerics_failures_total[5m]) > 0
          or increase(graphtap_nonfinite_scalars_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has a NaN."

      - alert: GraphtapNanReply
        expr: increase(graphtap_nonfinite_replies_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} answered with a NaN. `graphtap cat --failures` names the op."

      - alert: GraphtapModelFailing
        # Requests that never reached the model say nothing about it, so they count on neither side.
        expr: >
          sum without (version, code, status, outcome)
          (rate(graphtap_replies_total{outcome="model_error"}[5m]))
          / sum without (version, code, status, outcome)
          (rate(graphtap_replies_total{outcome=~"ok|nonfinite|model_error"}[5m])) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Most requests fail inside {{ $labels.run }}. See `graphtap cat --status model_error`."

      - alert: GraphtapRepliesSlow
        expr: >
          rate(graphtap_slow_replies_total[5m]) / sum without (version, code, status, outcome)
          (rate(graphtap_replies_total{outcome!~"malformed|refused"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the replies of {{ $labels.run }} take longer than its slow_after."

      - alert: GraphtapDrift
        # Until the baseline has all of yesterday's same hour, the time of day would look like drift.
        expr: graphtap_drifted_columns > 0 and graphtap_drift_baseline_age_seconds > 24.9 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The tensors of {{ $labels.run }} have drifted. `graphtap drift` says which."

      - alert: GraphtapCanaryRolledBack
        expr: graphtap_canary_rolled_back == 1
        labels: {severity: warning}
        annotations:
          summary: "The canary of {{ $labels.run }} failed too often, and takes no more requests."

      - alert: GraphtapDiskFilling
        expr: graphtap_disk_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The log's disk on {{ $labels.instance }} is nearly full, or will be within an hour."

      - alert: GraphtapRequestsFailing
        expr: >
          sum without (code) (rate(graphtap_requests_total{code=~"429|5.."}[5m]))
          / sum without (code) (rate(graphtap_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} fails or turns away over 1% of its requests."

      - alert: GraphtapRequestsWaiting
        expr: histogram_quantile(0.99, rate(graphtap_request_queue_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.run }} wait over a second for a worker."

      - alert: GraphtapRecordsDropped
        expr: increase(graphtap_dropped_records_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} drops records: its disk is in trouble, or it prints too much."

      - alert: GraphtapLogDamaged
        expr: increase(graphtap_damaged_bytes_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has damaged records. `graphtap verify` lists them."

      - alert: GraphtapFollowerBehind
        expr: graphtap_follower_lag_seconds > 60 or graphtap_follower_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The metrics of {{ $labels.instance }} lag behind its records."

      - alert: GraphtapUploadFailing
        expr: graphtap_upload_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot upload its segments."

      - alert: GraphtapUploadLost
        expr: increase(graphtap_upload_lost_segments_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The disk cap made {{ $labels.instance }} delete segments that were not uploaded."
