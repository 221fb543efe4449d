# One server on PostgreSQL, published on loopback for your HTTPS proxy. See docs/deploy.md.
name: toolgate

services:
  toolgate:
    build: ../..
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    environment:
      TOOLGATE_PUBLIC_URL: ${TOOLGATE_PUBLIC_URL:-http://localhost:8080}
      TOOLGATE_DATABASE: postgres://toolgate:${POSTGRES_PASSWORD:?put one from openssl rand -hex 32 in .env}@postgres/toolgate?sslmode=disable
      TOOLGATE_SECRET_KEY: ${TOOLGATE_SECRET_KEY:?put one from openssl rand -hex 32 in .env}
      TOOLGATE_OIDC_CLIENT_SECRET: ${TOOLGATE_OIDC_CLIENT_SECRET:-}
    volumes:
      - data:/var/lib/toolgate
      - ./config:/etc/xdg/toolgate:ro
    read_only: true
    tmpfs: ["/tmp:exec", "/var/tmp:exec"]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # The sandbox makes namespaces, mounts in them, and needs a /proc that nothing covers.
      - seccomp=../seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
      interval: 10s
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolgate]
      interval: 5s

volumes:
  data:
  database:
