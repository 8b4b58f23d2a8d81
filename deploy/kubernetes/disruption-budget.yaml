apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenure
  labels:
    app.kubernetes.io/name: tenure
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tenure
