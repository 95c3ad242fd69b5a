# Push an image built from cluster/Dockerfile, put its name in place of the one below, then:
#
#   kubectl create secret generic rayjam-token --from-file=auth_token=$HOME/.ray/auth_token
#   kubectl apply -f cluster/kuberay/
#   kubectl port-forward service/rayjam-head-svc 8265 5000
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rayjam
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"} # the head runs each job's command, and no trials
    template:
      spec:
        securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        containers:
          - name: ray-head
            image: &image registry.example/rayjam:0.1.0
            env:
              - &mode {name: RAY_AUTH_MODE, value: token}
              - &token
                name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: rayjam-token, key: auth_token}
              - {name: MLFLOW_TRACKING_URI, value: "http://127.0.0.1:5000"}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: mlflow, containerPort: 5000}
            resources:
              requests: {cpu: "2", memory: 6Gi}
              limits: {memory: 6Gi}
            volumeMounts:
              - &storage-mount {name: storage, mountPath: /storage}
          # MLflow has no login, so it listens on the pod's loopback, which port-forward reaches.
          - name: mlflow
            image: *image
            command: [mlflow, server, --host, 127.0.0.1, --port, "5000", --workers, "1"]
            args: [--backend-store-uri, "sqlite:////state/mlflow.db", --artifacts-destination, /state/artifacts]
            env:
              - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            resources:
              requests: {cpu: 250m, memory: 1Gi}
              limits: {memory: 1Gi}
            volumeMounts:
              - {name: mlflow, mountPath: /state}
        volumes:
          - &storage
            name: storage
            persistentVolumeClaim: {claimName: rayjam-storage}
          - name: mlflow
            persistentVolumeClaim: {claimName: rayjam-mlflow}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {num-cpus: "4"}
      template:
        spec:
          securityContext: *user
          containers:
            - name: ray-worker
              image: *image
              env: [*mode, *token]
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              volumeMounts: [*storage-mount]
          volumes: [*storage]
