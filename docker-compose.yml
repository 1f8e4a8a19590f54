# hullwatch on one machine: docker compose up --build --detach. See docs/deploy.md.
# Only the page has a password, which is why every port is published on 127.0.0.1 only.
name: hullwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-hullwatch: &hullwatch
  <<: *service
  build: { context: ., dockerfile: deploy/Dockerfile } # the image has the worker's health check
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # Containers connect to kafka:19092, and programs on the host to localhost:9092.
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # A topic made by a hasty producer would have one partition and forget events after a week.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 20s
      timeout: 15s
      start_period: 2m

  redis:
    <<: *service
    image: redis:8.8.0-alpine
    # Snapshots are enough: a worker reads whatever Redis lacks from Kafka's changelog.
    command: [redis-server, --save, "60", "1"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      start_period: 1m

  worker:
    <<: *hullwatch
    ports: ["127.0.0.1:6066:6066"]
    environment:
      HULLWATCH_KAFKA: kafka:19092
      HULLWATCH_REDIS: redis://redis:6379/0
      HULLWATCH_CONFIG: /etc/hullwatch/hullwatch.toml
    volumes:
      - ./deploy/hullwatch.toml:/etc/hullwatch/hullwatch.toml:ro
      - kernels:/var/cache/hullwatch
    stop_grace_period: 30s
    depends_on:
      kafka: { condition: service_healthy }
      redis: { condition: service_healthy }

  page:
    <<: *hullwatch
    ports: ["127.0.0.1:8066:8066"]
    # It must listen beyond the container's own loopback, so it needs a token, made on first start.
    # To see it: docker compose exec page cat /var/cache/hullwatch/token
    entrypoint:
      - sh
      - -ec
      - |
        umask 077
        file=/var/cache/hullwatch/token
        [ -s $$file ] || python -c 'import secrets; print(secrets.token_hex(24))' > $$file
        HULLWATCH_SERVE_TOKEN=$$(cat $$file) exec hullwatch serve
    environment:
      HULLWATCH_KAFKA: kafka:19092
      HULLWATCH_CONFIG: /etc/hullwatch/hullwatch.toml
      HULLWATCH_SERVE_LISTEN: 0.0.0.0:8066
      HULLWATCH_SERVE_WRITE_TOKEN: ${HULLWATCH_SERVE_WRITE_TOKEN:-} # turns on POST /api/events
    volumes:
      - ./deploy/hullwatch.toml:/etc/hullwatch/hullwatch.toml:ro
      - page:/var/cache/hullwatch
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8066/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 1m
    depends_on:
      kafka: { condition: service_healthy }

  notify:
    <<: *hullwatch
    profiles: [notify]
    command: [notify, --http, "0.0.0.0:6067"]
    environment:
      HULLWATCH_KAFKA: kafka:19092
      HULLWATCH_CONFIG: /etc/hullwatch/hullwatch.toml
      HULLWATCH_NOTIFY_URL: ${HULLWATCH_NOTIFY_URL:-}
      HULLWATCH_NOTIFY_SECRET: ${HULLWATCH_NOTIFY_SECRET:-}
      HULLWATCH_NOTIFY_PAGE_URL: ${HULLWATCH_NOTIFY_PAGE_URL:-}
    volumes:
      - ./deploy/hullwatch.toml:/etc/hullwatch/hullwatch.toml:ro
      - notify:/var/cache/hullwatch
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:6067/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 1m
    depends_on:
      kafka: { condition: service_healthy }

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 3s
      start_period: 1m

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone on this machine may look, and there is no admin account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hullwatch.json
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 3s
      start_period: 1m
    depends_on:
      prometheus: { condition: service_healthy }

volumes:
  kafka:
  redis:
  kernels:
  page:
  notify:
  prometheus:
  grafana:
