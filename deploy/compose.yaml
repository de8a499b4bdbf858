# A simulated stream of clicks, in which a ring starts after three minutes:
#   docker compose --file deploy/compose.yaml up --build
# Nothing here asks for a password, so every port is published on loopback only.

x-sourcesieve: &sourcesieve
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    target: monitor
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 6
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic clicks
      interval: 10s
      retries: 12

  simulator:
    <<: *sourcesieve
    command: simulate clicks --rate 2000 --attack-after 3m --out kafka://kafka:9092/clicks

  sourcesieve:
    <<: *sourcesieve
    command: >-
      watch kafka://kafka:9092/clicks --source publisher --value country --value device
      --time time --window 1m --lateness 10s --out /data/results --listen 0.0.0.0:9750
    volumes: [results:/data]
    ports: [127.0.0.1:9750:9750]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: [./prometheus:/etc/prometheus:ro]
    ports: [127.0.0.1:9090:9090]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: [./alertmanager:/etc/alertmanager:ro]
    ports: [127.0.0.1:9093:9093]

  pushgateway:
    image: prom/pushgateway:v1.11.1
    ports: [127.0.0.1:9091:9091]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: [127.0.0.1:3000:3000]

volumes:
  kafka:
  results:
