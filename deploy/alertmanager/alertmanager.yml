route:
  receiver: tickets
  # Fifty flagged sources make one notification that names them all.
  group_by: [alertname, job, instance, segment]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 4h

inhibit_rules:
  # A new majority moves the genuine distribution by definition.
  - source_matchers: [alertname="MajorityChanged"]
    target_matchers: [alertname="GenuineDrift"]
    equal: [job, instance, segment]

# Alerts show only in Alertmanager's own pages until each receiver has a destination, such as:
#   webhook_configs:
#     - url: https://hooks.example.com/sourcesieve
receivers:
  - name: tickets
  - name: pager
