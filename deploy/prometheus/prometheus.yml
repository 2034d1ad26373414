global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tickstate
    authorization:
      credentials_file: /run/secrets/tickstate_token
    static_configs:
      - targets: ["tickstate:9464"]
