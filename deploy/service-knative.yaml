apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: minilm
  annotations:
    serving.kserve.io/deploymentMode: Knative
spec:
  predictor:
    minReplicas: 1 # 0 scales to zero
    maxReplicas: 10
    scaleMetric: concurrency
    scaleTarget: 4 # requests in one pod: two that run, and two that wait
    # Knative refuses terminationGracePeriodSeconds and uses this. Above --drain-delay, plus twice --timeout, plus 2 s.
    timeout: 70
    model:
      modelFormat: {name: onnx}
      runtime: ortgo
      protocolVersion: v2
      storageUri: pvc://models/minilm # replace it
      ports:
        - {name: http1, containerPort: 8080, protocol: TCP}
