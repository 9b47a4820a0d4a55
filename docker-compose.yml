# SubmitQueue as a fleet on one machine, with a sample repository to land on:
#
#     docker compose up --detach
#     docker compose exec gateway sq land add-greeting --wait
#
# docs/operations.md explains the variables.

x-sq: &sq
  image: ${SQ_IMAGE:-submitqueue:local}
  # as-owner gives root up again, for whoever owns the shared directory.
  user: "0:0"
  entrypoint: [/etc/sq/as-owner, /shared]
  volumes:
    - ./deploy/compose:/etc/sq:ro
    - ${SQ_SHARED_DIR:-./deploy/compose/shared}:/shared

x-service: &service
  <<: *sq
  restart: unless-stopped
  environment:
    CONSUMER_GATE_DIR: ${SQ_GATE_DIR-/shared}
    DB_PASSWORD: &db-password ${SQ_DB_PASSWORD:-local-demo-password}
    SQ_TOKEN: ${SQ_TOKEN:-local-demo-token}
  depends_on:
    mysql: {condition: service_healthy}
    sample: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7070/readyz"]
    interval: 2s
    timeout: 5s
    retries: 5
    start_period: 1m
  stop_grace_period: 30s

services:
  mysql:
    image: ${SQ_MYSQL_IMAGE:-mysql:9.7}
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: sq
      MYSQL_USER: sq
      MYSQL_PASSWORD: *db-password
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, which the image keeps closed until it has set itself up.
      test: [CMD-SHELL, 'MYSQL_PWD="$$MYSQL_PASSWORD" mysqladmin ping --host=127.0.0.1 --user=sq']
      interval: 2s
      timeout: 5s
      retries: 5
      start_period: 3m

  sample:
    <<: *sq
    build:
      context: .
      args:
        GO_IMAGE: ${SQ_GO_IMAGE:-golang:1.26-bookworm}
        BASE_IMAGE: ${SQ_BASE_IMAGE:-debian:bookworm-slim}
        SQ_BINARY: ${SQ_BINARY:-}
    command: [/etc/sq/make-sample, /shared/app.git]

  gateway:
    <<: *service
    command: [sq, serve, gateway]
    ports:
      - 127.0.0.1:${SQ_PORT:-7070}:7070

  orchestrator:
    <<: *service
    command: [sq, serve, orchestrator]

  runway:
    <<: *service
    command: [sq, serve, runway]

  stovepipe:
    <<: *service
    command: [sq, serve, stovepipe]

volumes:
  mysql:
