apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: minilm
  annotations:
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/autoscalerClass: hpa
spec:
  predictor:
    minReplicas: 2
    maxReplicas: 10
    scaleMetric: cpu
    scaleTarget: 70 # percent of the request
    # Above --drain-delay, plus twice --timeout, plus 2 s.
    terminationGracePeriodSeconds: 70
    model:
      modelFormat: {name: onnx}
      runtime: ortgo
      protocolVersion: v2
      storageUri: pvc://models/minilm # replace it
      # The first becomes the Service's port 80, and the others keep their numbers.
      ports:
        - {name: http, containerPort: 8080, protocol: TCP}
        - {name: grpc, containerPort: 9000, protocol: TCP}
