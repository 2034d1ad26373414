# The daemon, Mosquitto, Prometheus and Grafana. docs/deploy.md says how to start it.
name: tickstate

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    options: { max-size: 10m, max-file: "3" }

services:
  tickstate:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile }
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    environment:
      TICKSTATE_TOKEN: ${TICKSTATE_TOKEN:?set it in deploy/.env}
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in deploy/.env}
    volumes:
      # The folder, since a mounted file stays the old one when an editor replaces it.
      - ./settings:/etc/tickstate:ro
      - tickstate:/var/lib/tickstate
    ports: ["127.0.0.1:9464:9464"]

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in deploy/.env}
    user: mosquitto
    tmpfs: [/tmp]
    command:
      - sh
      - -c
      - mosquitto_passwd -c -b /tmp/users tickstate "$$MQTT_PASSWORD" && exec mosquitto -c /mosquitto/config/mosquitto.conf
    volumes: ["./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro"]
    ports: ["127.0.0.1:1883:1883"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [tickstate_token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  tickstate_token:
    environment: TICKSTATE_TOKEN

volumes:
  tickstate:
  prometheus:
  grafana:
