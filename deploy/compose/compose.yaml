# A whole fleet on one machine:
#
#   ./make-secrets && docker compose up --detach --wait
#
# Its ports are published on loopback only, and carry no TLS. docs/operations.md says how to open it to others.
name: drover

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-drover: &drover
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
    args:
      BINARY: ${BINARY:-source}
  tmpfs: [/tmp]
  # A worker's drain takes at most its drain timeout (60 s), and 30 s for the last commits.
  stop_grace_period: 100s
  depends_on:
    nats: { condition: service_healthy }
    redis: { condition: service_healthy }
    garage: { condition: service_started }
    garage-setup: { condition: service_completed_successfully }

x-bucket-key: &bucket-key
  AWS_ACCESS_KEY_ID: ${S3_KEY_ID:?run ./make-secrets}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run ./make-secrets}

x-fleet: &fleet
  <<: *bucket-key
  AWS_REGION: garage
  DROVER_NATS: nats://fleet:${NATS_FLEET_PASSWORD:?run ./make-secrets}@nats:4222
  DROVER_REDIS: redis://:${REDIS_PASSWORD:?run ./make-secrets}@redis:6379
  DROVER_STORE: s3://drover/fleet
  DROVER_S3_ENDPOINT: http://garage:3900
  DROVER_ENCRYPTION_KEY: ${ENCRYPTION_KEY:?run ./make-secrets}

services:
  dispatcher:
    <<: *drover
    command: [dispatcher]
    environment:
      <<: *fleet
      DROVER_API_KEYS: ${API_KEY:?run ./make-secrets}:default:operator
      DROVER_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:7070}
    ports: ["127.0.0.1:7070:7070"]

  worker:
    <<: *drover
    command: [worker]
    environment:
      <<: *fleet
      DROVER_CAPACITY: ${CAPACITY:-8}
    deploy:
      replicas: ${WORKERS:-2}
    volumes: [/var/lib/drover]
    # What the jail needs: to make namespaces, to mount in them, and a /proc with nothing masked.
    security_opt:
      - no-new-privileges
      - seccomp=../seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined

  nats:
    <<: *confined
    image: nats:2.11-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      NATS_FLEET_PASSWORD: ${NATS_FLEET_PASSWORD:?run ./make-secrets}
      NATS_OPERATOR_PASSWORD: ${NATS_OPERATOR_PASSWORD:?run ./make-secrets}
      NATS_DEFAULT_PASSWORD: ${NATS_DEFAULT_PASSWORD:?run ./make-secrets}
    volumes: ["../nats:/etc/nats:ro", "nats:/var/lib/nats"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 1m

  redis:
    <<: *confined
    image: redis:7.4-alpine
    user: redis
    command: [redis-server, /etc/redis/redis.conf, --requirepass, "${REDIS_PASSWORD:?run ./make-secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-secrets}
    volumes: ["../redis:/etc/redis:ro", "redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 1m

  garage:
    <<: *confined
    image: dxflrs/garage:v2.2.0
    command: [/garage, server]
    environment: &garage
      GARAGE_CONFIG_FILE: /etc/garage/garage.toml
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run ./make-secrets}
    tmpfs: [/tmp]
    volumes: ["../garage:/etc/garage:ro", "garage:/var/lib/garage"]

  # Garage's own image has no shell.
  garage-setup:
    <<: *confined
    restart: "no"
    build:
      dockerfile_inline: |
        FROM busybox:1.37
        COPY --from=dxflrs/garage:v2.2.0 /garage /bin/garage
    command: [sh, /etc/garage/set-up]
    environment:
      <<: [*garage, *bucket-key]
    network_mode: service:garage
    volumes: ["../garage:/etc/garage:ro", "garage:/var/lib/garage:ro"]

volumes:
  nats:
  redis:
  garage:
