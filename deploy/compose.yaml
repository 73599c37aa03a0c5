# A scheduler, two workers and the nightly job on one host; see docs/deployment.md.
name: dal

x-dal: &dal
  build: {context: .., dockerfile: deploy/Dockerfile}
  user: ${DAL_USER:?set it to the UID:GID that owns DAL_DATA and deploy/tls}
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ${DAL_DATA:?set it to the folder that holds study, inbox and outbox}:/srv/dal
    - /tmp
  configs:
    - {source: dask, target: /etc/dal/dask.yaml}
    - {source: nightly, target: /etc/dal/nightly.toml}
  secrets:
    - {source: ca, target: /etc/dal/ca.pem}
    - {source: cert, target: /etc/dal/cert.pem}
    - {source: key, target: /etc/dal/key.pem}

services:
  scheduler:
    <<: *dal
    command: >-
      dask scheduler --protocol tls --host 0.0.0.0 --port 8786
      --no-dashboard --dashboard-address 127.0.0.1:0
  worker:
    <<: *dal
    command: >-
      dask worker tls://scheduler:8786 --nworkers 1 --nthreads 2 --death-timeout 60
      --no-dashboard --dashboard-address 127.0.0.1:0
    # The AWS_ variables, if the study is on S3.
    env_file: &s3 [{path: s3.env, required: false}]
    depends_on: [scheduler]
    deploy:
      replicas: 2
      resources:
        limits: {memory: 4g}
  nightly:
    <<: *dal
    command: dal nightly /etc/dal/nightly.toml --serve
    env_file: *s3
    depends_on: [scheduler, worker]

networks:
  # No port is published, and the containers cannot reach out unless a study on S3 needs them to.
  default:
    internal: ${DAL_INTERNAL:-true}

configs:
  dask: {file: dask.yaml}
  nightly: {file: nightly.toml}

secrets:
  ca: {file: tls/ca.pem}
  cert: {file: tls/cert.pem}
  key: {file: tls/key.pem}
