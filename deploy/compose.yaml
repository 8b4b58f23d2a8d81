# Two instances on one durable Redis, for a workstation: docker compose -f deploy/compose.yaml up --build
# There is no TLS and there are no keys, so the ports are published on loopback only.
name: tenure

x-tenure: &tenure
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    TENURE_REDIS: redis://redis:6379
    TENURE_INSECURE: "true"
  depends_on:
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, tenure, health]
    interval: 5s
  read_only: true
  restart: unless-stopped
  stop_grace_period: 15s

services:
  tenure-a:
    <<: *tenure
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]

  tenure-b:
    <<: *tenure
    ports: ["127.0.0.1:7410:7400", "127.0.0.1:7411:7401"]

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
    restart: unless-stopped
    volumes: ["redis:/data"]

volumes:
  redis:
