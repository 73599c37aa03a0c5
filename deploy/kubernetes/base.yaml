# The namespace, the shared disk, and the rule that only dal's pods reach each other.
apiVersion: v1
kind: Namespace
metadata:
  name: dal
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: dal, namespace: dal}
spec:
  # Name a storageClassName whose volumes are shared and have hard links, such as NFS or CephFS.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dal, namespace: dal}
spec:
  podSelector:
    matchLabels: {app: dal}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: dal}
