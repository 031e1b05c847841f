apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: ortgo
spec:
  annotations:
    # The first pair is for KServe's aggregation of metrics, the rest for a Prometheus that discovers pods.
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
    prometheus.io/path: /metrics
  # Without autoSelect, so that it takes over no service that another runtime has.
  supportedModelFormats:
    - name: onnx
      version: "1"
  protocolVersions: [v2, grpc-v2]
  containers:
    # The ports are left to each service: Knative allows only one, and a service can add ports but not remove them.
    - name: kserve-container
      image: registry.example.com/ortgo:0.1.0 # replace it with the one that you have built
      args:
        - serve
        - /mnt/models
        - --name={{.Name}}
        - --http=:8080
        - --grpc=:9000
        - --timeout=30s
        - --drain-delay=5s
        - --log-format=json
      # Five minutes to load and warm the model.
      startupProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 1
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 3
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 5
        timeoutSeconds: 3
        failureThreshold: 2
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
      # ortgo writes no file, but the root is not read-only: some releases give these settings to the model's download too.
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
