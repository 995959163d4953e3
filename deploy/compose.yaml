# PostgreSQL, three nodes and a worker, with TLS and tokens that are made at the first start.
#
#   docker compose up --detach
#   docker compose run --rm detent add hello --every 5s --handler hello
#   docker compose logs --follow worker
name: detent

x-detent: &detent
  image: detent:0.3.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *detent
  command:
    - --database-url-file=/secrets/database-url
    - --tls-cert-file=/secrets/tls.crt
    - --tls-key-file=/secrets/tls.key
    - --access-file=/secrets/access.yaml
  volumes: ["node-secrets:/secrets:ro"]
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 20s

x-client: &client
  <<: *detent
  entrypoint: [detent]
  environment:
    DETENT_SERVER: node-1:7070,node-2:7070,node-3:7070
    DETENT_TLS_CA_FILE: /secrets/ca.crt
    DETENT_TOKEN_FILE: /secrets/token
  depends_on: [node-1, node-2, node-3]

services:
  secrets:
    <<: *detent
    build: {context: .., dockerfile: deploy/Dockerfile}
    # Root owns new volumes, and the group lets the other containers read.
    user: "0:65532"
    entrypoint: [sh, /compose-secrets]
    network_mode: none
    volumes:
      - ./compose-secrets:/compose-secrets:ro
      - postgres-secrets:/secrets/postgres
      - node-secrets:/secrets/node
      - worker-secrets:/secrets/worker
      - admin-secrets:/secrets/admin

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: detent
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes: ["postgres-secrets:/secrets:ro", "data:/var/lib/postgresql/data"]
    networks: [database]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, since the server that makes the database at first listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=detent]
      interval: 2s
      retries: 30
    restart: unless-stopped

  node-1:
    <<: *node
    ports: ["127.0.0.1:7070:7070", "127.0.0.1:7071:7071"]
  node-2: *node
  node-3: *node

  worker:
    <<: *client
    command: [worker, --handler, hello, --, echo, Hello from Detent]
    volumes: ["worker-secrets:/secrets:ro"]
    init: true
    restart: unless-stopped

  # The command line, as the administrator. `up` does not start it.
  detent:
    <<: *client
    volumes: ["admin-secrets:/secrets:ro"]
    profiles: [tools]

networks:
  database: {internal: true}

volumes:
  data:
  postgres-secrets:
  node-secrets:
  worker-secrets:
  admin-secrets:
