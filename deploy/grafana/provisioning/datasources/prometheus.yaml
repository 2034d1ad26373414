apiVersion: 1
datasources:
  - name: Prometheus
    uid: tickstate-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      # The scrape_interval in prometheus.yml.
      timeInterval: 5s
