apiVersion: v1
kind: Service
metadata: {name: scheduler, namespace: dal}
spec:
  type: ClusterIP
  selector: {app: dal, role: scheduler}
  ports: [{name: tls, port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler, namespace: dal}
spec:
  replicas: 1
  # Two schedulers at once would split the workers between them.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: dal, role: scheduler}
  template:
    metadata:
      labels: {app: dal, role: scheduler}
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
        - name: scheduler
          image: registry.example.com/dal:0.1.0
          command:
            - dask
            - scheduler
            - --protocol=tls
            - --host=0.0.0.0
            - --port=8786
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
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
