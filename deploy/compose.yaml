# Three nodes on PostgreSQL, behind nginx at http://localhost:7070. See docs/deploy.md.
name: fahao

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve, --config, /etc/fahao/fahao.toml]
  configs:
    - source: fahao
      target: /etc/fahao/fahao.toml
  environment:
    FAHAO_STORE: postgres://fahao:${STORE_PASSWORD:?}@store/fahao
    FAHAO_ADMIN_TOKEN: ${FAHAO_ADMIN_TOKEN:?}
    APP_TOKEN: ${APP_TOKEN:?}
    MONITOR_TOKEN: ${MONITOR_TOKEN:?}
  depends_on:
    store:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 40s

services:
  # A node advertises its host name to the others.
  fahao-1:
    <<: *node
    hostname: fahao-1
    volumes: ["fahao-1:/var/lib/fahao"]
  fahao-2:
    <<: *node
    hostname: fahao-2
    volumes: ["fahao-2:/var/lib/fahao"]
  fahao-3:
    <<: *node
    hostname: fahao-3
    volumes: ["fahao-3:/var/lib/fahao"]

  store:
    image: postgres:15
    environment:
      POSTGRES_USER: fahao
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?}
    healthcheck:
      # Over TCP, because the image's first start listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fahao]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["store:/var/lib/postgresql/data"]

  nginx:
    image: nginx:stable
    configs:
      - source: nginx
        target: /etc/nginx/conf.d/fahao.conf
    depends_on: [fahao-1, fahao-2, fahao-3]
    ports: ["127.0.0.1:7070:8080"]
    restart: unless-stopped

configs:
  fahao:
    file: fahao.toml
  nginx:
    file: nginx.conf

volumes:
  fahao-1:
  fahao-2:
  fahao-3:
  store:
