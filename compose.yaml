# PostgreSQL, the API and two workers. Make the two secrets once, keep them, and start:
#   printf 'POSTGRES_PASSWORD=%s\nDEERTRAIL_SECRET_KEY=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 32) >> .env
#   docker compose up --build --detach
#   docker compose exec api deertrail user add me --admin
# The image has no bubblewrap, so code nodes have the default runtime and not `cpython`.
name: deertrail

x-deertrail: &deertrail
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    DEERTRAIL_DATABASE_URL: postgresql://deertrail:${POSTGRES_PASSWORD:?set it in .env}@postgres/deertrail
    DEERTRAIL_SECRET_KEY: ${DEERTRAIL_SECRET_KEY:?set it in .env}
    DEERTRAIL_MODEL:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
  volumes:
    - home:/data # Artifacts, agents and skills, which every process must share.

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: deertrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the first start briefly serves the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, deertrail]
      interval: 2s
      retries: 30

  api:
    <<: *deertrail
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:8420:8420
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8420/readyz')"]
      interval: 5s
      retries: 12

  worker:
    <<: *deertrail
    command: [worker]
    deploy:
      replicas: 2
    depends_on:
      api: {condition: service_healthy}

volumes:
  home:
  postgres:
