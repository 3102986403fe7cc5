# For `promtool test rules`. All is well for half an hour, and then everything goes wrong.
rule_files: [../../conf/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'graphtap_requests_total{code="200"}', values: 0+100x60}
      - {series: 'graphtap_request_queue_seconds_bucket{le="1"}', values: 0x60}
      - {series: 'up{job="graphtap"}', values: 1x30 0x30}
      - {series: 'graphtap_job_healthy', values: 1x30 0x30}
      - {series: 'graphtap_assert_failures_total', values: 3x30 4+1x30}
      - {series: 'graphtap_scalar', values: 1x30 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'graphtap_requests_total{code="503"}', values: 0x30 0+5x30}
      - {series: 'graphtap_request_queue_seconds_bucket{le="2.5"}', values: 0x30 0+9x30}
      - {series: 'graphtap_request_queue_seconds_bucket{le="+Inf"}', values: 0x30 0+9x30}
      - {series: 'graphtap_dropped_records_total', values: 3x30 4+1x30}
      - {series: 'graphtap_damaged_bytes_total', values: 3x30 9x30}
      - {series: 'graphtap_follower_lag_seconds', values: 1x30 90x30}
      - {series: 'graphtap_upload_healthy', values: 1x30 0x30}
      - {series: 'graphtap_upload_lost_segments_total', values: 0x30 0+1x30}
      - {series: 'graphtap_replies_total{outcome="ok"}', values: 0+10x30 300+1x30}
      - {series: 'graphtap_replies_total{outcome="malformed"}', values: 0+900x60}
      - {series: 'graphtap_replies_total{outcome="model_error"}', values: 0+5x60}
      - {series: 'graphtap_nonfinite_replies_total', values: 0x47 1x13}
      - {series: 'graphtap_nonfinite_scalars_total{run="train"}', values: 2x47 3x13}
      - {series: 'graphtap_slow_replies_total', values: 0+1x30 30+3x30}
      - {series: 'graphtap_disk_healthy', values: 1x30 0x30}
      - {series: 'graphtap_drifted_columns', values: 2x60}
      - {series: 'graphtap_drift_baseline_age_seconds', values: 87000x30 90000x30}
      - {series: 'graphtap_canary_rolled_back', values: 0x30 1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 29m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="GraphtapDown"}', value: 1}
          - {labels: '{alertname="GraphtapJobUnhealthy"}', value: 1}
          - {labels: '{alertname="GraphtapAssertionsFailing"}', value: 1}
          - {labels: '{alertname="GraphtapNotANumber"}', value: 2}
          - {labels: '{alertname="GraphtapNanReply"}', value: 1}
          - {labels: '{alertname="GraphtapModelFailing"}', value: 1}
          - {labels: '{alertname="GraphtapRepliesSlow"}', value: 1}
          - {labels: '{alertname="GraphtapDiskFilling"}', value: 1}
          - {labels: '{alertname="GraphtapDrift"}', value: 1}
          - {labels: '{alertname="GraphtapCanaryRolledBack"}', value: 1}
          - {labels: '{alertname="GraphtapRequestsFailing"}', value: 1}
          - {labels: '{alertname="GraphtapRequestsWaiting"}', value: 1}
          - {labels: '{alertname="GraphtapRecordsDropped"}', value: 1}
          - {labels: '{alertname="GraphtapLogDamaged"}', value: 1}
          - {labels: '{alertname="GraphtapFollowerBehind"}', value: 1}
          - {labels: '{alertname="GraphtapUploadFailing"}', value: 1}
          - {labels: '{alertname="GraphtapUploadLost"}', value: 1}
