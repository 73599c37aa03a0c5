# Dask's configuration for scheduler, workers and the nightly job alike.
distributed:
  comm:
    # Without this, certificates alone leave a cluster on tcp://.
    require-encryption: true
    tls:
      ca-file: /etc/dal/ca.pem
      scheduler: {cert: /etc/dal/cert.pem, key: /etc/dal/key.pem}
      worker: {cert: /etc/dal/cert.pem, key: /etc/dal/key.pem}
      client: {cert: /etc/dal/cert.pem, key: /etc/dal/key.pem}
  # Dask always opens HTTP ports, outside TLS. With no routes they have nothing to serve.
  scheduler:
    http: {routes: []}
  worker:
    http: {routes: []}
