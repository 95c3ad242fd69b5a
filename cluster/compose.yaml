# A head with MLflow, and two workers:
#
#   export RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
#   docker compose -f cluster/compose.yaml up --build --detach
#   rayjam submit -- train mmfq workers=4
name: rayjam

x-node: &node
  image: rayjam
  pull_policy: never # the name is local: never fetch someone else's image
  init: true
  shm_size: 2gb
  restart: unless-stopped

x-variables: &variables
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN to a long random secret}
  CPUS: ${CPUS:-2}

services:
  head:
    <<: *node
    build: {context: .., dockerfile: cluster/Dockerfile}
    command: [bash, -c, 'NODE_IP=$$(hostname -i) exec rayjam-node head']
    environment:
      <<: *variables
      PAGES_HOST: 0.0.0.0 # inside the container; the host publishes them on loopback only
    ports: ["127.0.0.1:8265:8265", "127.0.0.1:5000:5000"]
    volumes: ["storage:/storage", "state:/state"]

  worker:
    <<: *node
    command: [bash, -c, 'NODE_IP=$$(hostname -i) exec rayjam-node join head']
    environment: *variables
    depends_on: [head]
    deploy: {replicas: 2}
    volumes: ["storage:/storage"]

volumes:
  storage:
  state:
