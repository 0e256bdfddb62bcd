# `docker compose up -d --wait` starts both. See docs/deployment.md.
name: backstory

services:
  server:
    build: .
    environment:
      BACKSTORY_DATABASE: postgresql://backstory@/backstory?host=/var/run/postgresql
      BACKSTORY_ALLOW_HOSTS: ${BACKSTORY_ALLOW_HOSTS:-}
    ports:
      # It speaks plain HTTP, so only a proxy on this machine may reach it.
      - 127.0.0.1:${BACKSTORY_PORT:-8765}:8765
    volumes:
      - data:/data
      - socket:/var/run/postgresql
    depends_on:
      database:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 15s
    restart: unless-stopped

  database:
    image: pgvector/pgvector:pg18
    # With no network, the only way in is the socket that it shares with the server. So it has no password.
    # Give it one before you give it a network.
    network_mode: none
    environment:
      POSTGRES_USER: backstory
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql
      - socket:/var/run/postgresql
    shm_size: 256mb
    healthcheck:
      # Over loopback, since the socket already answers while a new cluster is being made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=backstory]
      interval: 5s
      retries: 24
    restart: unless-stopped

volumes:
  data:
  database:
  socket:
