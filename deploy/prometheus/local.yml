# For a first try: the alerts of one `sourcesieve serve` or `watch` on this machine, shown on
# Prometheus's own page. prometheus.yml adds Alertmanager and a Pushgateway.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sourcesieve
    static_configs:
      - targets: [localhost:9750]
