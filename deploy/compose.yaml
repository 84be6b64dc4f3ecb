# kubeplan on Postgres, on one machine. docs/operations.md shows how to set the variables.
name: kubeplan

services:
  kubeplan:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    ports:
      - 127.0.0.1:8080:8080
    environment:
      KUBECONFIG: /run/secrets/kubeconfig
      KUBEPLAN_DATABASE_URL: postgres://kubeplan:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/kubeplan
      KUBEPLAN_ENCRYPTION_KEY: ${KUBEPLAN_ENCRYPTION_KEY:?make one with openssl rand -base64 32, and keep it}
    secrets:
      - kubeconfig
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: kubeplan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the temporary server of the first start does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kubeplan]
      interval: 2s
      retries: 30

secrets:
  kubeconfig:
    file: ${KUBEPLAN_KUBECONFIG:?name a kubeconfig that user 65532 can read}

volumes:
  postgres:
