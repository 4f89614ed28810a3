# One machine with Kafka, PostgreSQL and each service in its own container. docs/deploying.md says how to start it.
name: phylostream

x-phylostream: &phylostream
  build: .
  restart: unless-stopped
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  volumes: ["files:/data"]
  environment:
    PHYLOSTREAM_BROKER: kafka:19092
    PHYLOSTREAM_DATABASE: postgresql://phylostream:${POSTGRES_PASSWORD:?}@postgres/phylostream
    PHYLOSTREAM_READ_TOKEN: ${PHYLOSTREAM_READ_TOKEN:?}
    PHYLOSTREAM_PUBLISH_TOKEN: ${PHYLOSTREAM_PUBLISH_TOKEN:?}
    PHYLOSTREAM_CORRECT_TOKEN: ${PHYLOSTREAM_CORRECT_TOKEN:?}
  depends_on:
    migrate: {condition: service_completed_successfully}
    kafka: {condition: service_started}

services:
  migrate:
    <<: *phylostream
    command: [migrate]
    restart: on-failure
    depends_on:
      postgres: {condition: service_healthy}

  feature:
    <<: *phylostream
    command: [worker, feature]
    deploy: {replicas: 2}

  detector:
    <<: *phylostream
    command: [worker, detector]

  phylogeny:
    <<: *phylostream
    command: [worker, phylogeny]

  monitor:
    <<: *phylostream
    command: [monitor]
    ports: ["127.0.0.1:8000:8000"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: phylostream
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, phylostream]
      interval: 2s
      retries: 30

volumes:
  files:
  kafka:
  postgres:
