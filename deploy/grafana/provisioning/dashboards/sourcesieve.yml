apiVersion: 1
providers:
  - name: sourcesieve
    type: file
    options:
      path: /etc/grafana/dashboards
