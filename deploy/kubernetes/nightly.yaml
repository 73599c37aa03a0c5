apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: dal}
spec:
  # A CronJob may fire twice or not at all. A finished slot does nothing, so the later hours
  # only make up for a run that was missed or failed.
  schedule: "0 2,4,6 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      # Just past dal's own time limit.
      activeDeadlineSeconds: 15000
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # Running again at once would not help; see the exit codes in docs/nightly.md.
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 3, 6, 7]}
      template:
        metadata:
          labels: {app: dal, role: nightly}
        spec:
          restartPolicy: Never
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
            - name: nightly
              image: registry.example.com/dal:0.1.0
              command:
                - dal
                - nightly
                - /etc/dal/nightly.toml
              # The AWS_ variables, if the study is on S3.
              envFrom: [{secretRef: {name: s3, optional: true}}]
              resources:
                requests: {cpu: "1", memory: 4Gi}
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
