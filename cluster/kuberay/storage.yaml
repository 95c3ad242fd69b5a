# Run folders and caches: every pod mounts this, so its storage class must offer ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rayjam-storage
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
---
# MLflow's SQLite file and artifacts: only the head mounts this.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rayjam-mlflow
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
