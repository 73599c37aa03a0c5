apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: dal}
spec:
  replicas: 2
  selector:
    matchLabels: {app: dal, role: worker}
  template:
    metadata:
      labels: {app: dal, role: worker}
    spec:
      automountServiceAccountToken: false
      # Keeps Python from being process 1, which ignores signals and reaps no children.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/dal:0.1.0
          command:
            - dask
            - worker
            - tls://scheduler:8786
            - --nworkers=1
            - --nthreads=2
            - --death-timeout=60
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          # The AWS_ variables, if the study is on S3.
          envFrom: [{secretRef: {name: s3, optional: true}}]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /srv/dal}
            - {name: config, mountPath: /etc/dal, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: dal}}
        - {name: tmp, emptyDir: {}}
        - name: config
          projected:
            defaultMode: 288  # 0440
            sources: [{configMap: {name: dal}}, {secret: {name: dal}}]
