apiVersion: 1
providers:
  - name: tickstate
    folder: tickstate
    type: file
    options:
      path: /etc/grafana/dashboards
