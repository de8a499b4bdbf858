# The host names are those of the Compose stack. Without it, they are all localhost.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # `sourcesieve watch` or `sourcesieve serve`. The rules rely on this job name.
  - job_name: sourcesieve
    static_configs:
      - targets: [sourcesieve:9750]

  # `sourcesieve scan --pushgateway`. Remove whichever job you do not use.
  - job_name: pushgateway
    honor_labels: true
    static_configs:
      - targets: [pushgateway:9091]
