# One machine's Streamer, with demo traffic. See docs/stack.md.
#   docker compose up                                    SQLite and one worker
#   docker compose --env-file deploy/postgres.env up     PostgreSQL and three workers
#   docker compose --profile test run --rm test          the tests, against the stack

x-streamer: &streamer
  build:
    context: .
    target: service
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - state:/var/lib/streamer

x-settings: &settings
  STREAMER_STATE: /var/lib/streamer/${STACK_FOLDER:-sqlite}
  STREAMER_STORE: ${STACK_STORE:-}
  STREAMER_KAFKA__SERVERS: kafka:19092
  STREAMER_METRICS__HOST: 0.0.0.0
  # Far above the defaults, so that the demo traffic fills the audit panels within a minute.
  STREAMER_POLICY__AUDIT_FLAGGED: "0.4"
  STREAMER_POLICY__AUDIT_OTHER: "0.2"
  STREAMER_POLICY__AUDITS_PER_HOUR: "10000"

x-seeded: &seeded
  kafka:
    condition: service_healthy
  seed:
    condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: "500"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "3"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 30s
      start_period: 60s

  postgres:
    image: postgres:17.6-bookworm
    profiles: [postgres, test]
    restart: unless-stopped
    environment:
      POSTGRES_USER: streamer
      POSTGRES_PASSWORD: streamer
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it sets itself up, the image runs a server on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, streamer]
      interval: 5s
      start_period: 60s

  # It waits for the database by itself: a service in no profile cannot depend on one in a profile.
  seed:
    <<: *streamer
    command: [demo-seed]
    environment: *settings
    healthcheck:
      disable: true

  # One service for either store, so that workers on two stores can never share the group.
  worker:
    <<: *streamer
    command: [run]
    environment: *settings
    depends_on: *seeded
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      replicas: ${STACK_WORKERS:-1}

  review:
    <<: *streamer
    command: [review, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *settings
      HEALTH_PORT: "8080"
    depends_on: *seeded
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080

  traffic:
    <<: *streamer
    command: [demo-traffic, --servers, "kafka:19092"]
    depends_on: *seeded
    restart: unless-stopped
    volumes: []
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    depends_on: [prometheus]
    ports:
      - 127.0.0.1:3000:3000
    environment:
      # Nobody can sign in, and visitors can only look.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamer.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

  test:
    build:
      context: .
      target: test
    profiles: [test]
    init: true
    environment:
      TEST_KAFKA_SERVERS: kafka:19092
      TEST_POSTGRES_URL: postgresql://streamer:streamer@postgres/streamer
      TEST_PROMETHEUS_URL: http://prometheus:9090
      TEST_GRAFANA_URL: http://grafana:3000
    depends_on:
      postgres:
        condition: service_healthy
      worker:
        condition: service_healthy
      review:
        condition: service_healthy
      traffic:
        condition: service_started
      grafana:
        condition: service_started

volumes:
  kafka:
  postgres:
  prometheus:
  state:
