# prometheus --config.file conf/monitoring/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: graphtap
    # Off loopback, or for graphtap_scalar if this user cannot read the records:
    #authorization: {credentials_file: /etc/prometheus/graphtap.dashboard-token}
    static_configs:
      - targets: ["127.0.0.1:8501"]
